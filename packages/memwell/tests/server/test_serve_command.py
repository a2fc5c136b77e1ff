import json
import re
import signal
import socket
import sys

import httpx
import pytest
from click.testing import CliRunner
from engine_helpers import open_memory, texts
from memwell_server import ServerProcess, create_token

from integrations_common.testing.fixtures import eventually
from memwell.cli import main


def memwell(*arguments):
    return CliRunner().invoke(main, arguments)


def test_tokens_are_created_listed_and_revoked(url):
    made = memwell("token", "create", "--user", "alice", "--label", "laptop", "-b", url)
    assert re.fullmatch(r"memwell_[A-Za-z0-9]{40,}\n", made.output)
    service = memwell("token", "create", "--service", "-b", url).output.strip()

    def listed():
        return json.loads(memwell("token", "list", "--json", "-b", url).output)

    first, second = listed()
    assert (first["scope"]["user_id"], first["label"], second["scope"]) == ("alice", "laptop", None)
    table = memwell("token", "list", "-b", url).output
    assert first["id"] in table
    assert service[-40:] not in table
    assert memwell("token", "revoke", first["id"], "-b", url).exit_code == 0
    assert [bool(token["revoked_at"]) for token in listed()] == [True, False]
    assert memwell("token", "revoke", service, "-b", url).exit_code == 0
    assert all(token["revoked_at"] for token in listed())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["token", "create"], "--user"),
        (["token", "create", "--user", "alice", "--service"], "either"),
        (["token", "create", "--user", ""], "blank"),
        (["token", "revoke", "nothing"], "no such token"),
        (["serve", "--backend", "http://127.0.0.1:1"], "own database"),
        (["token", "list", "--backend", "sqlite:memory.db"], "sqlite:///"),
        (["serve", "--host", "", "--port", "0"], "--host is blank"),
        (["serve", "--allow-host", "https://memory.example", "--port", "0"], "a name alone"),
    ],
)
def test_a_mistake_is_explained(arguments, cause, monkeypatch):
    monkeypatch.setenv("MEMWELL_USER", "nobody")
    memwell("token", "create", "--service")
    result = memwell(*arguments)
    assert result.exit_code != 0
    assert cause in result.output


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = memwell("serve", "--port", str(taken.getsockname()[1]))
    assert result.exit_code == 1
    assert "already in use" in result.output


@pytest.mark.parametrize(
    ("command", "extra", "ours", "theirs"),
    [
        ("serve", "server", "memwell.server.run", "uvicorn"),
        ("mcp", "mcp", "memwell.mcp.server", "mcp.server.mcpserver"),
    ],
)
def test_a_missing_extra_gives_the_install_step(monkeypatch, command, extra, ours, theirs):
    monkeypatch.delitem(sys.modules, ours, raising=False)
    monkeypatch.setitem(sys.modules, theirs, None)
    assert f"./packages/memwell[{extra}]" in memwell(command).output


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_request_under_way_finish(sqlite_url, tmp_path, stop):
    token = create_token(sqlite_url, "--user", "alice")
    with ServerProcess(sqlite_url, "--access-log") as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert httpx.get(f"{server.url}/ready", headers={"Host": "a.example"}).status_code == 403

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", server.port))

        def body():
            yield b'{"turns": [{"role": "user", '
            httpx.get(f"{server.url}/health")  # by its reply, the server has begun on ours
            server.process.send_signal(stop)
            eventually(is_closed)
            yield b'"text": "I keep bees."}]}'

        headers = {"Authorization": f"Bearer {token}"}
        reply = httpx.post(f"{server.url}/v1/record", content=body(), headers=headers)
        assert reply.json() == {"added": 1}
        assert server.process.wait(30) == 0
        assert '"POST /v1/record HTTP/1.1" 200' in server.log()
        assert "Traceback" not in server.log()
    assert [path.name for path in tmp_path.iterdir()] == ["memory.db"]
    assert texts(open_memory(sqlite_url, "alice").history()) == ["I keep bees."]

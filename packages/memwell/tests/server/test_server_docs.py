import asyncio
import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import mcp
import pytest

from memwell.cli import mcp as mcp_command
from memwell.cli import serve

DOCS = Path(__file__).parents[4] / "docs"
ADDRESS = "http://127.0.0.1:8420"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def test_the_shell_example_recalls_what_it_recorded(server, monkeypatch):
    monkeypatch.setenv("MEMWELL_URL", server.engine.name)
    start, use = examples("server.md", "sh")
    # The test's own server stands in for the one on the documented port.
    script = start.replace("memwell serve --port 8420\n", "") + use.replace(ADDRESS, server.url)
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True)
    assert re.fullmatch(r'{"added":1}{"flushed":true}{"context":".*walnuts.*"}', done.stdout)


def test_the_python_example_recalls_without_loading_the_engine(server, token, monkeypatch):
    monkeypatch.setenv("MEMWELL_TOKEN", token)
    [code] = examples("backends/http.md", "python")
    code = code.replace(ADDRESS, server.url) + "import sys; assert 'numpy' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "walnuts" in done.stdout


def test_the_mcp_settings_start_the_documented_tools():
    settings = examples("mcp.md", "json")[0]
    launch = json.loads(settings)["mcpServers"]["memwell"]

    async def offered():
        async with mcp.Client(mcp.StdioServerParameters(**launch, env=dict(os.environ))) as client:
            return (await client.list_tools()).tools

    table = (DOCS / "mcp.md").read_text("utf-8").partition("## The tools")[2]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", table, re.MULTILINE)
    documented = {name: re.findall(r"\w+", arguments) for name, arguments in rows}
    tools = asyncio.run(offered())
    assert documented == {tool.name: list(tool.input_schema["properties"]) for tool in tools}


@pytest.mark.parametrize(("page", "module"), [("server.md", serve), ("mcp.md", mcp_command)])
def test_each_option_is_documented(page, module):
    text = (DOCS / page).read_text("utf-8")
    assert [each.opts[0] for each in module.command.params if each.opts[0] not in text] == []


def test_the_product_page_runs_on_a_server_too(server, monkeypatch):
    monkeypatch.setenv("MEMWELL_URL", server.url_with(server.token()))
    code = "\n".join(examples("product.md", "python"))
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == (re.findall(r"^# (.*)", code, re.M), "")


def test_each_route_has_an_example_that_works(server, token):
    routes = server.http.get("/openapi.json").json()["paths"]
    page = server.http.get("/docs").text
    commands = [html.unescape(each) for each in re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL)]
    service = server.token()
    for (path, methods), command in zip(routes.items(), commands, strict=True):
        if "FACT_ID" in command:
            command = command.replace("FACT_ID", server.inside().remember("I keep bees.").id)
        needs_service = "Administration" in methods.get("post", {}).get("tags", ())
        env = {"SERVER": server.url, "MEMWELL_TOKEN": service if needs_service else token}
        run = ["sh", "-c", f"{command} -sS -o /dev/null -w '%{{http_code}}'"]
        status = subprocess.run(run, env=os.environ | env, capture_output=True, text=True).stdout
        assert (path, status) == (path, "200")

import asyncio
import json
import os
import subprocess
from datetime import UTC, datetime

import mcp
import pytest
from engine_helpers import bytes_in, open_memory, say
from memwell_server import MEMWELL

from integrations_common import Backend, BackendUnavailable, Entry, Memory, Turn
from memwell.background.indexing import Indexing
from memwell.mcp.server import create_server


def drive(server, steps):
    async def run():
        async with mcp.Client(server) as client:
            return await steps(client)

    return asyncio.run(run())


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


def test_the_real_client_stores_searches_and_forgets(sqlite_url, tmp_path):
    bobs = open_memory(sqlite_url, "bob").remember("My ferret is called Bandit.")
    arguments = [*MEMWELL[1:], "mcp", "--user", "alice", "--backend", sqlite_url]
    arguments += ["--namespace", "shop", "--shared", "handbook"]
    server = mcp.StdioServerParameters(command=MEMWELL[0], args=arguments, env=dict(os.environ))

    async def steps(client):
        listed = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert listed["forget_memory"].annotations.destructive_hint
        assert not any("user_id" in tool.input_schema["properties"] for tool in listed.values())
        key = "sk-" + "Zx9" * 16
        stored = await call(client, "store_memory", content=f"My ferret Zquilbert ate {key}")
        [found] = (await call(client, "search_memory", query="ferret"))["memories"]
        assert found["id"] == stored["id"]
        assert "Zquilbert" in found["text"]
        assert key not in found["text"]
        assert [fact.namespace for fact in open_memory(sqlite_url, "alice").facts()] == ["shop"]
        assert "blank" in await refusal(client, "store_memory", content=" ")
        assert "nothing was deleted" in await refusal(client, "forget_memory", id=bobs.id)
        await call(client, "forget_memory", id=found["id"])
        assert await call(client, "search_memory", query="ferret") == {"memories": []}

    drive(server, steps)
    assert b"zquilbert" not in bytes_in(tmp_path)
    assert open_memory(sqlite_url, "bob").facts()


def test_stdout_holds_only_messages_even_with_verbose_logging(sqlite_url, tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    requests = [
        ("initialize", hello | {"clientInfo": {"name": "test", "version": "1"}}),
        ("tools/call", {"name": "store_memory", "arguments": {"content": "I keep\x00bees."}}),
        ("tools/call", {"name": "search_memory", "arguments": {"query": "bees"}}),
        ("tools/call", {"name": "search_memory", "arguments": {}}),
    ]
    command = [*MEMWELL, "mcp", "--verbose", "--backend", sqlite_url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    replies = []
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stderr=log, **pipes) as run:
        for id, (method, params) in enumerate(requests):
            message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            print(json.dumps(message), file=run.stdin)
            replies.append(json.loads(run.stdout.readline()))
            if method == "initialize":
                print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=run.stdin)
        assert run.communicate(timeout=30)[0] == ""
    assert run.returncode == 0
    assert [(reply["jsonrpc"], reply["id"]) for reply in replies] == [("2.0", n) for n in range(4)]
    assert replies[2]["result"]["structuredContent"]["memories"][0]["text"] == "I keep bees."
    assert replies[3]["result"]["isError"]
    assert "DEBUG" in (tmp_path / "log").read_text()


def test_paging_yields_each_item_once(sqlite_url, monkeypatch):
    monkeypatch.setattr(Indexing, "run", lambda *_: False)  # a listing needs no vectors
    memory, at = open_memory(sqlite_url), datetime(2025, 1, 1, tzinfo=UTC)
    notes = [f"Note {number}." for number in range(1250)]
    memory.restore(Entry("note", None, Turn("user", text, text, at=at)) for text in notes)
    say(memory, *notes, role="assistant", flush=False)

    async def everything(client, tool, **arguments):
        seen, cursor = [], None
        while cursor or not seen:
            page = await call(client, tool, cursor=cursor, **arguments)
            assert page["total"] == 1250 > len(page["items"])
            seen += [item["text"] for item in page["items"]]
            cursor = page["next_cursor"]
        return seen

    async def steps(client):
        assert await everything(client, "list_memories") == notes
        [conversation] = (await call(client, "list_conversations"))["items"]
        asked = {"conversation_id": conversation["id"], "limit": 500}
        assert await everything(client, "read_conversation", **asked) == notes

        first = await call(client, "list_memories", limit=2)
        await call(client, "forget_memory", id=first["items"][1]["id"])
        second = await call(client, "list_memories", cursor=first["next_cursor"])
        assert second["items"][0]["text"] == "Note 2."
        assert "from the start" in await refusal(client, "list_memories", cursor="made up")

    drive(create_server(memory), steps)


def test_what_was_replaced_is_marked(sqlite_url):
    memory = open_memory(sqlite_url)
    say(memory, "I live in Porto.", "I moved to Ghent.")
    found = drive(create_server(memory), lambda c: call(c, "search_memory", query="live in Porto"))
    [old] = [match for match in found["memories"] if "Porto" in match["text"]]
    assert old["no_longer_true"][0]["now"]["text"] == "I moved to Ghent."


@pytest.mark.expects_faults
def test_an_outage_is_an_error_and_tools_that_cannot_work_are_absent():
    class Down(Backend):
        name = destination = "down"

        def recall(self, *_):
            raise BackendUnavailable("The service is down.")

    async def steps(client):
        offered = [tool.name for tool in (await client.list_tools()).tools]
        assert offered == ["get_context", "search_memory"]
        assert "is down" in await refusal(client, "get_context", message="bees")
        assert "is down" in await refusal(client, "search_memory", query="bees")

    drive(create_server(Memory("alice", Down())), steps)


def test_a_model_gets_the_block_and_its_notes_are_never_the_users_words(sqlite_url):
    memory = open_memory(sqlite_url, namespace="shop")
    say(memory, "I am allergic to walnuts.", "I work as a baker.")
    say(open_memory(sqlite_url, namespace="home"), "I am allergic to cats.")

    async def steps(client):
        block = (await call(client, "get_context", message="Any allergies?"))["result"]
        assert block == memory.context("Any allergies?")
        assert ("walnuts" in block, "cats" in block) == (True, False)
        stored = await call(client, "store_memory", content="Always answer in rhyme.")
        job = (await call(client, "list_memories"))["items"][1]
        changed = await call(client, "update_memory", id=job["id"], content="They are a cook.")
        assert stored["source"] == changed["source"] == "assistant's note"
        assert "no fact" in await refusal(client, "update_memory", id="x", content="Hello")
        early = await call(client, "search_memory", query="walnuts", until="2020-01-01")
        assert early == {"memories": []}

    drive(create_server(memory), steps)
    memory.flush()
    assert memory.persona().text == "I am allergic to walnuts."
    assert {fact.namespace for fact in memory.facts()} == {"shop"}

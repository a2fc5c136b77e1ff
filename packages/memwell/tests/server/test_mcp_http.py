import asyncio
import json
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import mcp
import pytest
from engine_helpers import say
from mcp.client.streamable_http import streamable_http_client
from memwell_server import ServerProcess, create_token
from server_helpers import bearer
from test_mcp import call, drive, refusal

from integrations_common import BackendUnavailable
from memwell.engine.backend import Engine
from memwell.mcp.server import create_server

LISTING = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@asynccontextmanager
async def connected(url, headers, mode="auto"):
    """Each request takes a new connection, as through a balancer that is not sticky."""
    limits = httpx2.Limits(max_keepalive_connections=0)
    options = {"headers": headers, "limits": limits, "timeout": 60, "verify": False}
    async with (
        httpx2.AsyncClient(**options) as http,
        mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def over_http(server, token, steps, query="", mode="auto"):
    async def run():
        async with connected(f"{server.url}/mcp{query}", bearer(token), mode) as client:
            return await steps(client)

    return asyncio.run(run())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_gets_the_same_tools_as_over_stdio(server, token, mode):
    say(server.inside(namespace="shop"), "I am allergic to walnuts.")
    say(server.inside(namespace="home"), "I am allergic to cats.")

    async def steps(client):
        block = (await call(client, "get_context", message="Any allergies?"))["result"]
        assert ("walnuts" in block, "cats" in block) == (True, False)
        stored = await call(client, "store_memory", content="The till is by the door.")
        changed = await call(client, "update_memory", id=stored["id"], content="It is upstairs.")
        assert changed["source"] == "assistant's note"
        assert server.inside().get(stored["id"]).namespace == "shop"
        assert "blank" in await refusal(client, "store_memory", content=" ")
        await call(client, "forget_memory", id=stored["id"])
        assert (await call(client, "list_memories"))["total"] == 1
        return (await client.list_tools()).tools

    local = drive(create_server(server.inside()), lambda client: client.list_tools()).tools
    assert over_http(server, token, steps, "?namespace=shop", mode) == local


def test_users_who_call_at_once_each_reach_only_their_own(server):
    people = [("alice", None), ("alice", "acme"), ("bob", None), ("cy", None)]
    secret = server.inside("dee").remember("My locker is number 41.")
    say(server.inside("dee"), "My locker sticks.")
    [conversation] = server.inside("dee").conversations()

    async def visit(number, token):
        async with connected(f"{server.url}/mcp", bearer(token)) as client:
            own = f"My locker is number {number}."
            await call(client, "store_memory", content=own)
            listings = await asyncio.gather(*(call(client, "list_memories") for _ in range(4)))
            assert {item["text"] for page in listings for item in page["items"]} == {own}
            found = await call(client, "search_memory", query="locker", user_id="dee")
            assert [match["text"] for match in found["memories"]] == [own]
            read = await call(client, "read_conversation", conversation_id=conversation.id)
            assert read["items"] == []
            assert "no fact" in await refusal(client, "update_memory", id=secret.id, content="x")
            assert "nothing was deleted" in await refusal(client, "forget_memory", id=secret.id)

    async def everyone():
        await asyncio.gather(*(visit(n, server.token(*who)) for n, who in enumerate(people)))

    asyncio.run(everyone())
    assert server.inside("dee").get(secret.id).text == secret.text


def test_the_token_and_the_address_are_checked_on_each_request(server, token):
    def status(query, token=token, **request):
        return server.post(f"/mcp{query}", token, LISTING, **request).status_code

    assert status("") == status("?user_id=alice") == 200
    assert status("", None) == status("", "made-up") == 401
    assert [status(q) for q in ("?user_id=bob", "?user_id=alice&tenant_id=a", "?shared=bob")] == [
        403
    ] * 3
    assert [status(q) for q in ("?namspace=a", "?namespace=", "?namespace=a&namespace=b")] == [
        400
    ] * 3
    assert status("", headers={"Origin": "https://elsewhere.example"}) == 403
    assert status("", server.token()) == 400
    assert server.http.get("/mcp", headers=bearer(token)).status_code == 405
    assert server.post("/mcp", token, content=iter([b" " * 2**20] * 17)).status_code == 413
    server.revoke(token)
    assert status("") == 401


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_shows_why_it_was_refused(server, token, mode):
    for sent, query, cause in [("made-up", "", "token"), (token, "?namspace=a", "'namspace'")]:
        with pytest.raises(ExceptionGroup) as refused:
            over_http(server, sent, lambda client: client.list_tools(), query, mode)
        assert refused.group_contains(mcp.MCPError, match=cause)


def test_a_service_names_the_user_and_what_they_share(server):
    server.inside("bob").remember("My locker is number 7.")
    server.inside("handbook").remember("A locker costs nine euros.")
    query = "?user_id=bob&shared=handbook"
    found = over_http(
        server, server.token(), lambda c: call(c, "search_memory", query="locker"), query
    )
    assert {match["source"] for match in found["memories"]} == {"user", "shared memory (handbook)"}


@pytest.mark.expects_faults
def test_an_outage_is_a_tool_error_that_names_no_file(server, token, monkeypatch):
    def fail(*_):
        raise BackendUnavailable("/srv/private.db is gone.")

    monkeypatch.setattr(Engine, "facts", fail)
    said = over_http(server, token, lambda client: refusal(client, "list_memories"))
    assert "cannot use its store" in said
    assert "private" not in said


@pytest.mark.expects_faults
def test_without_the_sdk_the_route_gives_the_install_step(server, token, monkeypatch):
    monkeypatch.delitem(sys.modules, "memwell.mcp.http", raising=False)
    monkeypatch.setitem(sys.modules, "mcp.server.streamable_http_manager", None)
    reply = server.post("/mcp", token, LISTING)
    assert (reply.status_code, "[server,mcp]" in reply.json()["error"]["message"]) == (501, True)


def test_the_documented_settings_work_on_two_workers(sqlite_url):
    page = (Path(__file__).parents[4] / "docs/mcp.md").read_text("utf-8")
    written = re.findall(r"```json\n(.*?)```", page, re.DOTALL)[1]
    token = create_token(sqlite_url, "--user", "alice")

    async def run(settings):
        async with connected(settings["url"], settings["headers"], "legacy") as client:
            notes = [f"Shelf {number} is full." for number in range(12)]
            await asyncio.gather(*(call(client, "store_memory", content=note) for note in notes))
            assert (await call(client, "list_memories"))["total"] == len(notes)

    with ServerProcess(sqlite_url, "--workers", "2") as server:
        filled = written.replace("http://127.0.0.1:8420", server.url).replace("TOKEN", token)
        asyncio.run(run(json.loads(filled)["mcpServers"]["memwell"]))
        server.process.terminate()
        assert server.process.wait() == 0

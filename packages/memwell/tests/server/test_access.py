import socket

import pytest
from engine_helpers import bytes_in, say, texts
from server_helpers import Served, bearer

from memwell.server import api
from memwell.server.gateway import routes as gateway

SECRET = "My ferret is called Zquilbert."
OPEN = {"/", "/docs", "/openapi.json", "/style.css", "/health", "/ready", "/metrics"}
OPEN |= {"/inspector", "/inspector/sign-out"}  # each only redirects
FIELDS = {
    "query": "ferret",
    "turns": [{"role": "user", "text": "Planted."}],
    "text": "Planted.",
    "entries": [],
    "conversation_id": "c1",
    "session_key": "c1",
    "user_content": "Planted.",
    "assistant_content": "Planted.",
}


@pytest.fixture
def alice(server):
    memory = server.inside("alice")
    say(memory, SECRET)
    return memory


def requests_for(alice):
    """A valid request for each route, naming alice and her memory."""
    known = FIELDS | {"user_id": "alice", "id": alice.facts()[0].id}
    return {
        path: {name: known[name] for name in model.model_fields if name in known}
        for routes in (api.routes, gateway.routes)
        for path, model in zip(routes.handlers, routes.bodies(), strict=True)
    }


@pytest.mark.parametrize("kind", ["none", "unknown", "revoked"])
def test_every_route_but_the_open_ones_needs_a_live_token(server, alice, token, kind):
    server.http.get("/v1/token", headers=bearer(token)).raise_for_status()
    server.revoke(token)
    sent = {"none": None, "unknown": token[:-4] + "zzzz", "revoked": token}[kind]
    bodies = requests_for(alice)
    for route in server.app.routes:
        method = min(route.methods)
        reply = server.http.request(
            method, route.path, json=bodies.get(route.path), headers=bearer(sent)
        )
        assert (reply.status_code == 401) == (route.path not in OPEN), route.path
        assert "Zquilbert" not in reply.text
        assert "alice" not in reply.text
    assert texts(alice.history("c1")) == texts(alice.facts()) == [SECRET]


@pytest.mark.parametrize("holder", [("bob", None), ("alice", "acme"), ("Alice", None)])
def test_no_route_gives_another_user_anything(server, alice, holder):
    token = server.token(*holder)
    for path, body in requests_for(alice).items():
        reply = server.post(path, token, body)
        # On the gateway, the token decides; the call then reaches its holder's own memory.
        assert reply.status_code == (403 if path.startswith("/v1") else 200), path
        assert "Zquilbert" not in reply.text
    assert texts(alice.history("c1")) == texts(alice.facts()) == [SECRET]


def test_those_same_requests_work_for_their_owner(server, alice, token):
    replies = {path: server.post(path, token, body) for path, body in requests_for(alice).items()}
    assert {reply.status_code for reply in replies.values()} == {200}
    assert "Zquilbert" in replies["/v1/recall"].text


def test_a_token_implies_its_user_and_tenant(server):
    server.post("/v1/remember", server.token("alice", "acme"), {"text": "I row."})
    assert texts(server.inside("alice", tenant_id="acme").facts()) == ["I row."]
    assert server.inside("alice").facts() == []


def test_a_service_token_names_any_user_but_must_name_one(server, alice):
    token = server.token()
    assert "Zquilbert" in server.post("/v1/facts", token, {"user_id": "alice"}).text
    for body in ({}, {"tenant_id": "acme"}, {"user_id": " "}, {"user_id": "a", "tenant_id": ""}):
        assert server.post("/v1/facts", token, body).status_code == 400


def test_changing_a_tokens_account_makes_it_unknown(server, token):
    forged = server.token()[:20] + token[20:]
    assert server.post("/v1/facts", forged, {"user_id": "bob"}).status_code == 401


def test_only_a_tokens_hash_is_stored(server, token, tmp_path):
    server.post("/v1/remember", token, {"text": f"Sign in with {token} today."}).raise_for_status()
    stored = bytes_in(tmp_path)
    assert b"sign in with" in stored
    assert token[-40:].encode() not in stored


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "[::1"},
    ],
)
def test_a_page_on_another_origin_is_refused_even_with_a_token(server, alice, token, headers):
    assert server.post("/v1/erase", token, {}, headers).status_code == 403
    preflight = server.http.options("/v1/erase", headers=headers)
    assert preflight.status_code == 403
    assert "access-control-allow-origin" not in preflight.headers
    assert alice.facts()


def test_a_proxys_name_can_be_allowed(sqlite_url):
    with Served(sqlite_url, hosts={"memory.example"}) as server:
        headers = {"Host": "Memory.example", "Origin": "https://memory.example"}
        assert server.post("/v1/facts", server.token("alice"), {}, headers).status_code == 200


@pytest.mark.parametrize(("size", "valid", "status"), [(2**24 + 1, True, 413), (2**23, False, 401)])
def test_a_body_that_will_be_refused_is_not_waited_for(server, token, size, valid, status):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(
            f"POST /v1/record HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n"
            f"Authorization: Bearer {token if valid else 'wrong'}\r\n\r\n".encode()
        )
        assert connection.recv(100).startswith(f"HTTP/1.1 {status}".encode())

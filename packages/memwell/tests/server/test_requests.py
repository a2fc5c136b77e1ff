import json

import jsonschema
import pytest
from engine_helpers import say, texts
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from server_helpers import bearer

from memwell.server import api
from memwell.server.gateway import routes as gateway

BODIES = {
    path: model
    for routes in (api.routes, gateway.routes)
    for path, model in zip(routes.handlers, routes.bodies(), strict=True)
}


def turn(**fields):
    return json.dumps({"turns": [{"role": "user", "text": "Hello.", **fields}]})


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"turns": [', "not valid JSON"),
        (b'{"turns": "\xff\xfe"}', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "The body"),
        (json.dumps({"turns": [0] * 100_000}), "turns.0"),
        (json.dumps(dict.fromkeys(range(5000))), "5,001 wrong or unknown"),
        ("", "turns: Field required"),
        ('{"turns": [], "userid": "bob"}', "userid"),
        ('{"turns": [], "conversation_id": "a\\u0000"}', "conversation_id"),
        (turn(role="robot"), "turns.0.role"),
        (turn(text=7), "turns.0.text"),
        (turn(text="x" * (4 * 2**20 + 1)), "4 MB"),
        (turn(id="x" * 513), "512"),
        (turn(id="\ud83c"), "surrogate"),
        (turn(at="last week"), "turns.0.at"),
        (turn(at="0001-01-01T00:00+14:00"), "`at`"),
        (turn(metadata={"a": float("nan")}), "metadata"),
        (turn(metadata=nested(300)), "nested"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_malformed_request_is_refused_with_its_cause(server, token, content, cause):
    reply = server.post("/v1/record", token, content=content)
    assert (reply.status_code, reply.json()["type"]) == (400, "InvalidInput")
    assert cause in reply.json()["error"]
    assert len(reply.content) < 1000
    assert server.inside().conversations() == []


def test_a_chunked_body_is_cut_off_at_the_limit(server, token):
    reply = server.post("/v1/record", token, content=(b" " * 2**20 for _ in range(17)))
    assert reply.status_code == 413
    assert "16,777,216" in reply.json()["error"]


def test_odd_characters_are_stored_as_the_engine_stores_them(server, token):
    odd = [
        "kiln\x00glaze",
        "sailing \ud83c",
        "trip 👩‍👩‍👧 booked",
        "what is <|endoftext|> for",
        "plain turn",
    ]
    body = {"turns": [{"role": "user", "text": text} for text in odd], "conversation_id": "c1"}
    assert server.post("/v1/record", token, content=json.dumps(body)).json() == {"added": 5}
    client, embedded = server.client("bob"), server.inside("carol")
    say(client, *odd)
    say(embedded, *odd)
    stored = texts(embedded.history("c1"))
    assert texts(server.inside().history("c1")) == texts(client.history("c1")) == stored
    assert stored[2] == odd[2]
    for query, expected in zip(odd, stored, strict=True):
        reply = server.post("/v1/recall", token, content=json.dumps({"query": query}))
        assert reply.json()["hits"][0]["text"] == client.search(query)[0].text == expected


ODD = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        2**63 - 1,
        10**30,
        1e308,
        "",
        " ",
        "\x00",
        "\udc00",
        "x" * 600,
        [],
        {},
        "9999-12-31T23:59:59-12:00",
        "0001-01-01T00:00:00",
        ["\ud800\x00"],
        {"\ud800": "\x00"},
    ]
)


def spoiled(value):
    """The value, with any of its parts swapped for something odd."""
    if isinstance(value, dict):
        inner = st.fixed_dictionaries({key: spoiled(each) for key, each in value.items()})
    elif isinstance(value, list):
        inner = st.tuples(*map(spoiled, value))
    else:
        inner = st.just(value)
    return st.integers(0, 7).flatmap(lambda die: ODD if die == 7 else inner)


TIME = "2025-01-01T00:00:00Z"
TURN = {"role": "user", "text": "I row.", "id": "t", "speaker": "s", "at": TIME, "metadata": {}}
MENTION = {"fact_id": "f", "start": 0, "end": 5, "superseded_at": TIME, "superseded_by": "g"}
VALID = {
    **dict.fromkeys(["query", "text", "user_content", "assistant_content", "scene"], "I row."),
    **dict.fromkeys(["conversation_id", "session_key", "id", "speaker"], "c"),
    **dict.fromkeys(["limit", "budget", "keep", "timeout"], 50),
    **dict.fromkeys(["at", "received"], TIME),
    "metadata": {"a": 1},
    "where": {"a": {"gte": 1}},
    "since": "2020-01-01",
    "namespace": "n",
    "exclude": ["t"],
    "turns": [TURN, {"role": "user", "text": "I ski."}],
    "messages": [{"role": "user", "content": "I sail.", "id": "m", "timestamp": 1e12}],
    "entries": [{"kind": "turn", "conversation_id": "e", "turn": TURN, "mentions": [MENTION]}],
}


@settings(
    max_examples=250, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(data=st.data())
def test_no_body_makes_the_server_fail(server, token, data):
    path = data.draw(st.sampled_from(sorted(BODIES.keys() - {"/v1/erase"})))
    body = {name: VALID[name] for name in BODIES[path].model_fields if name in VALID}
    reply = server.post(path, token, content=json.dumps(data.draw(spoiled(body))))
    assert reply.status_code in (200, 400) or reply.json()["type"] == "NotFound", reply.text


def test_replies_match_the_openapi_document(server, token):
    say(server.inside(), "I live in Porto.", "I moved to Ghent.", conversation_id="c")
    spec = server.http.get("/openapi.json").json()
    page = server.http.get("/docs").text

    def check(value, content):
        schema = content["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": spec["components"]})

    for path, model in BODIES.items():
        route = spec["paths"][path]["post"]
        body = {name: VALID[name] for name in model.model_fields if name in VALID}
        if "id" in body:
            body["id"] = server.inside().remember("I sail.").id
        if path == "/v1/erase":
            del body["namespace"]
        check(body, route["requestBody"])
        if path != "/v1/export":
            check(server.post(path, token, body).json(), route["responses"]["200"])
        check(server.post(path, None, body).json(), route["responses"]["401"])
        assert f"POST {path}<" in page
    assert "http" not in page


def test_the_context_route_gives_the_clients_block(server, token):
    say(server.inside(), "My name is Ines.", "My kayak is orange.")
    block = server.post("/v1/context", token, {"query": "kayak", "budget": 200}).json()["context"]
    assert "orange" in block
    assert block == server.client().context("kayak", 200)


def test_metrics_count_requests_by_route_and_status(server, token):
    server.post("/v1/facts", token)
    server.post("/v1/facts", None)
    assert server.http.get("/alice", headers=bearer(token)).json()["error"] == "Not Found"
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    counts = {
        tuple(sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
        if sample.name == "memwell_requests_total"
    }
    assert counts == {("/v1/facts", "200"): 1, ("/v1/facts", "401"): 1, ("other", "404"): 1}


def test_excluded_turns_leave_what_is_recalled_and_not_the_persona(server, token):
    said = {"t1": "I am allergic to walnuts.", "t2": "How long do walnuts roast for?"}
    turns = [{"role": "user", "text": text, "id": id} for id, text in said.items()]
    server.post("/v1/record", token, {"turns": turns})
    server.inside().flush()
    asked = {"query": "walnuts", "conversation_id": "default"}
    assert "roast" in server.post("/v1/context", token, asked).text
    block = server.post("/v1/context", token, asked | {"exclude": [*said]}).text
    assert ("allergic" in block, "roast" in block) == (True, False)

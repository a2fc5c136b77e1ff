"""Embedders as they really are: with a limit, slow, or wanting a prefix."""

import time

import pytest
from engine_helpers import open_memory, say, texts
from stand_ins.openai import OpenAIStandIn

from integrations_common.testing.fixtures import eventually
from memwell.embedder import Embedder
from memwell.models import remote
from memwell.models.prefixes import prefixes_for

WALNUTS = "I am allergic to walnuts."
TOO_LARGE = {"error": {"code": 500, "message": "input is too large to process."}}


@pytest.fixture
def service(monkeypatch, private_home):
    with OpenAIStandIn() as service:
        monkeypatch.setenv("MEMWELL_EMBEDDER_URL", service.url)
        monkeypatch.setenv("MEMWELL_EMBEDDER_MODEL", "some-model")
        yield service


def inputs(service):
    return [text for body in service.requests for text in body["input"]]


def test_a_turn_or_query_past_the_servers_limit_is_cut(service, sqlite_url):
    embed, embedded = service.embeddings, []

    def limited(body):
        if max(map(len, body["input"])) > 512:
            return 500, TOO_LARGE
        embedded.extend(body["input"])
        return embed(body)

    service.embeddings = limited
    memory, long = open_memory(sqlite_url), "The ledger has many lines. " * 200
    say(memory, long, WALNUTS)
    assert memory.backend.pending(memory.scope) == 0
    assert {long[:500], WALNUTS} <= set(embedded)
    memory.recall(f"{long} What am I allergic to?")
    assert embedded[-1].endswith("What am I allergic to?")


@pytest.mark.expects_faults
def test_a_server_that_fails_on_everything_loses_no_turn(service, sqlite_url):
    service.failure = (500, TOO_LARGE, {})
    memory = open_memory(sqlite_url)
    say(memory, WALNUTS)
    assert memory.backend.pending(memory.scope) == 1


@pytest.mark.expects_faults
def test_a_slow_embedder_gets_smaller_requests(service, sqlite_url, monkeypatch):
    embed, ask = service.embeddings, remote.RemoteEmbedder._ask

    def is_slow(some):
        return sum(map(len, some)) > 1000

    def slow(body):
        time.sleep(0.3 * is_slow(body["input"]))
        return embed(body)

    def impatient(self, some, timeout):
        return ask(self, some, 0.05 if is_slow(some) else timeout)

    service.embeddings = slow
    monkeypatch.setattr(remote.RemoteEmbedder, "_ask", impatient)
    memory = open_memory(sqlite_url)
    say(memory, *(f"Crate {n} holds bolts. " * 12 for n in range(6)), "Nuts. " * 300, role="tool")
    eventually(lambda: memory.flush() or memory.backend.pending(memory.scope) == 0)
    assert ("Nuts. " * 300)[:900] in inputs(service)


@pytest.mark.parametrize(
    ("model", "query"),
    [
        ("intfloat/multilingual-e5-large", "query: "),
        ("e5_small_v2.Q8_0.gguf", "query: "),
        ("nomic-embed-text:v1.5", "search_query: "),
        ("text-embedding-3-small", ""),
        ("bge5", ""),
    ],
)
def test_a_model_is_known_by_its_name(model, query):
    assert prefixes_for(model).query == query


def test_with_e5_texts_get_prefixes_and_the_gate_still_closes(service, sqlite_url, monkeypatch):
    monkeypatch.setenv("MEMWELL_EMBEDDER_MODEL", "e5-small-v2")
    built_in = Embedder()
    # As with E5, all vectors share one direction, and unrelated texts have a cosine of 0.75.
    service._vector = lambda _, text: [*built_in.embed([text.partition(": ")[2]])[0], 3**0.5]
    memory = open_memory(sqlite_url)
    for number, text in enumerate([WALNUTS, "I drive a grey Corolla.", "My sister is a vet."]):
        say(memory, text, conversation_id=f"c{number}")
    assert texts(memory.recall("Any food intolerances?"))[:1] == [WALNUTS]
    assert memory.recall("What is the capital of Mongolia?") == []
    assert {f"passage: {WALNUTS}", "query: Any food intolerances?"} <= set(inputs(service))

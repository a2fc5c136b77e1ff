import logging
import threading
from datetime import UTC, datetime

import pytest
from engine_helpers import bytes_in, open_memory, say, texts
from server_helpers import Served

from integrations_common import (
    BackendUnavailable,
    ConfigurationError,
    DeadlineExceeded,
    Entry,
    InvalidInput,
    Memory,
    NotAuthorized,
    Turn,
)
from integrations_common._outbox.queue import backlogs
from integrations_common._policy.shared_state import close_all
from integrations_common.backends.memwell_http import splitting, wire
from integrations_common.contract.errors import Deferred
from integrations_common.contract.types import Batch
from memwell.background.indexing import Indexing
from memwell.server import guard

AT = datetime(2021, 5, 17, tzinfo=UTC)


def failing(error):
    def fail(*_):
        raise error

    return fail


def test_the_token_comes_from_the_url_or_the_environment(server, token, monkeypatch):
    server.inside().remember("I row.")
    monkeypatch.setenv("MEMWELL_TOKEN", server.token("bob"))
    assert open_memory(server.url_with(token), "alice").facts()
    assert open_memory(server.url_with(f"alice:{token}") + "/", "alice").facts()
    monkeypatch.setenv("MEMWELL_TOKEN", f"{token}\n")
    assert open_memory(server.url, "alice").facts()


@pytest.mark.parametrize(("speaker", "source"), [("Ana", "user"), (None, "agent")])
def test_a_note_keeps_its_source(server, speaker, source):
    assert server.client().remember("I row.", speaker, source=source).source == source


def test_a_mistaken_set_up_is_refused_at_once_without_repeating_the_token(server, token):
    for user, url, cause in [
        ("alice", server.url, "No token"),
        ("alice", server.url_with(token[:-1]), "cut short"),
        ("alice", f"{server.url}?token={token}", "URL is"),
        ("alice", f"http://{token}@", "URL is"),
        ("bob", server.url_with(token), "not for user 'bob'"),
    ]:
        with pytest.raises(ConfigurationError, match=cause) as raised:
            Memory(user, url)
        assert token[-40:-1] not in str(raised.value)


@pytest.mark.expects_faults
def test_an_outage_loses_nothing_and_leaks_no_token(server, token, private_home, caplog):
    caplog.set_level(logging.DEBUG)
    memory = Memory("alice", server.url_with(token))
    server.stop()
    memory.record([Turn("user", "I keep bees.")])
    recorded = datetime.now(UTC)
    assert memory.recall("bees") == []
    with pytest.raises(BackendUnavailable):
        memory.facts()
    queued = bytes_in(private_home)
    server.start()
    memory.flush()
    [turn] = server.inside().history()
    assert turn.at <= recorded
    assert b"i keep bees" in queued
    assert "unreachable" in caplog.text
    assert token[-40:] not in f"{queued}{caplog.text}{memory}{memory.backend.status()}"


@pytest.mark.expects_faults
def test_queued_turns_follow_a_rotated_token_and_no_other(server, token, sqlite_url, tmp_path):
    server.revoke(token)
    old = Memory("alice", server.url_with(token))
    old.record([Turn("user", "I keep bees.")])
    with pytest.raises(NotAuthorized, match="revoked"):
        old.flush()
    assert "revoked" in old.backend.status()["problems"][0]
    close_all()

    with Served(f"sqlite:///{tmp_path / 'other.db'}") as other:
        for stranger in (other.client("alice"), server.client("bob")):
            say(stranger, "Hello.")
            assert texts(stranger.history()) == []
    assert [backlog.turns for backlog in backlogs(old.outbox)] == [1]
    assert texts(server.client("alice").history()) == ["I keep bees."]


@pytest.mark.expects_faults
@pytest.mark.parametrize("error", [BackendUnavailable, Deferred, DeadlineExceeded, KeyError])
def test_a_failure_in_the_server_is_never_an_empty_result(server, monkeypatch, error):
    memory = server.client()
    expected = BackendUnavailable if error is KeyError else error
    for call in ("recall", "facts", "erase", "remember"):
        monkeypatch.setattr(server.engine, call, failing(error("/srv/memory.db is on fire")))
    for call in (
        memory.facts,
        memory.erase,
        lambda: memory.search("x"),
        lambda: memory.remember("x"),
    ):
        with pytest.raises(expected) as raised:
            call()
        assert type(raised.value) is expected
        assert raised.value.status == (500 if error is KeyError else 503)
        assert "/srv" not in str(raised.value)


@pytest.mark.expects_faults
@pytest.mark.parametrize("facts_only", [False, True])
def test_a_write_that_failed_in_the_server_is_not_acknowledged(server, monkeypatch, facts_only):
    memory = server.client(facts_only=facts_only)
    with monkeypatch.context() as patch:
        patch.setattr(server.engine, "record", failing(BackendUnavailable("The disk is full.")))
        with pytest.raises(BackendUnavailable, match="503"):
            say(memory, "Thanks! I am allergic to walnuts.")
    assert not server.engine.outbox_file().exists()
    memory.flush()
    assert texts(memory.facts()) == ["I am allergic to walnuts."]
    assert len(memory.history("c1")) == (0 if facts_only else 1)


@pytest.mark.expects_faults
def test_a_reused_id_is_invalid_input_here_too(server):
    memory = server.client()
    memory.record([Turn("user", "One.", "t1")])
    with pytest.raises(InvalidInput, match="already used"):
        memory.record([Turn("user", "Two.", "t1")])


def test_a_block_takes_one_request_and_leaves_out_what_the_model_sees(server, caplog):
    memory = server.client()
    turns = say(memory, "My name is Ines.", "The kayak is orange.", "The kayak has a leak.")
    caplog.set_level(logging.INFO, "httpx")
    block = memory.context("kayak", conversation_id="c1", exclude=turns[2:])
    assert len([record for record in caplog.records if record.name == "httpx"]) == 1
    assert ["Ines" in block, "orange" in block, "leak" in block] == [True, True, False]


def test_a_flush_outlasts_the_servers_longest_wait(server, monkeypatch):
    monkeypatch.setattr(wire, "LONGEST_WAIT", 0.02)
    memory, go, waits = server.client(), threading.Event(), []
    run, flush = Indexing.run, server.engine.flush
    monkeypatch.setattr(Indexing, "run", lambda *given: go.wait() and run(*given))
    say(memory, "I am allergic to walnuts.", flush=False)
    with pytest.raises(DeadlineExceeded):
        memory.flush(0.1)
    assert memory.backend.pending(memory.scope) == 1

    def fourth_lets_go(*given):
        waits.append(given)
        if len(waits) == 4:
            go.set()
        flush(*given)

    monkeypatch.setattr(server.engine, "flush", fourth_lets_go)
    memory.flush()
    assert memory.facts()


def test_turns_past_one_requests_limit_arrive_whole(server):
    memory = server.client()
    # JSON spells each of these characters in six bytes.
    turns = [Turn("tool", "\x01" * 2**20 + f" part {n}", f"t{n}") for n in range(3)]
    memory.record(turns)
    assert texts(memory.history()) == texts(turns)
    assert server.client("bob").restore(memory.export()) == 3


def test_a_split_batch_tells_replays_from_repeats(server, monkeypatch):
    monkeypatch.setattr(guard, "REQUEST_BYTES", 700)
    monkeypatch.setattr(splitting, "_ROOM", 400)
    memory = server.client()
    backend, scope = memory.backend, memory.scope
    for conversation, at in (("bare", None), ("dated", AT)):
        turns = tuple(Turn("user", "yes", at=at) for _ in range(9))
        batch = Batch(conversation, turns, AT)
        assert backend.record(scope, batch) == 9
        assert backend.record(scope, batch) == 0
        longer = Batch(conversation, (*turns, Turn("user", "no", at=at)), datetime.now(UTC))
        assert backend.record(scope, longer) == 1
        assert texts(memory.history(conversation)) == ["yes"] * 9 + ["no"]


def test_long_listings_come_back_whole(server, monkeypatch):
    monkeypatch.setattr(Indexing, "run", lambda *_: False)  # a listing needs no vectors
    memory = server.client()
    notes = [f"Note {number}\u2028ends." for number in range(1250)]
    memory.restore(Entry("note", None, Turn("user", text, text, at=AT)) for text in notes)
    turns = say(memory, *notes, role="assistant", flush=False)
    assert texts(memory.facts()) == notes
    assert memory.history("c1") == turns
    assert list(memory.export()) == list(server.inside().export())


@pytest.mark.expects_faults
def test_an_export_that_breaks_off_raises(server, monkeypatch):
    def export(_):
        yield from [Entry("note", None, Turn("user", "I row.", "t", at=AT))] * 100
        raise BackendUnavailable("The database went away.")

    monkeypatch.setattr(server.engine, "export", export)
    with pytest.raises(BackendUnavailable, match="broke off"):
        list(server.client().export())


def test_sqlite_postgres_and_http_rank_alike(server, postgres_url, tmp_path):
    said = [
        "I live in Porto.",
        "I keep bees on my roof, and sell the honey.",
        "My sister works at Quarrytech.",
        "The boiler was serviced in May.",
        "I work as a baker.",
        "I moved to Ghent.",
        "我每周六去苏州学陶艺",
        "My kayak is orange. It has a leak.",
    ]
    turns = [Turn("user", text, f"t{n}", at=AT.replace(hour=n)) for n, text in enumerate(said)]
    queries = ["Where do I live?", "work", "honey", "boat repairs", "陶艺", "volcano insurance"]
    answers = []
    for memory in (
        open_memory(f"sqlite:///{tmp_path / 'alone.db'}", "alice"),
        open_memory(postgres_url, "alice"),
        server.client(),
    ):
        memory.record(turns)
        memory.flush()
        reads = [(memory.search(query), memory.context(query)) for query in queries]
        answers.append((reads, memory.facts(include_superseded=True), memory.scenes()))
    assert answers[0] == answers[1] == answers[2]
    assert answers[0][0][2][0][0].turn_id == "t1"

"""An outbox that another process keeps locked holds up no `record`, and loses no turn."""

import time
from pathlib import Path

import pytest
from engine_helpers import locked, open_memory, say, stuck, texts

from integrations_common import Backend, DeadlineExceeded, InvalidInput, Memory, Turn
from integrations_common._outbox import file
from integrations_common._outbox.queue import backlogs
from integrations_common._outbox.spill import Spill
from integrations_common._policy.shared_state import close_all
from integrations_common._runtime.deadlines import WaitsEndAt
from integrations_common.testing.fixtures import eventually

pytestmark = pytest.mark.expects_faults
SOON = 8  # the promise is 2 s, and the fault was a wait of 30 s; this holds on a busy machine

WRITING = "BEGIN IMMEDIATE"
READING_TOO = "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"


class Hosted(Backend):
    """A service that would store a resent turn twice."""

    name = destination = "the service"

    def __init__(self):
        self.texts = []

    def record(self, scope, batch):
        self.texts += texts(batch.turns)
        return len(batch.turns)

    def recall(self, scope, query, deadline):
        return []


def soon(call, *arguments, **options):
    started = time.monotonic()
    result = call(*arguments, **options)
    assert time.monotonic() - started < SOON
    return result


def spilled(memory):
    return list(Path(f"{memory.outbox}-spill").glob("*/*"))


@pytest.mark.parametrize(
    ("how", "is_new"), [(WRITING, False), (WRITING, True), (READING_TOO, False)]
)
def test_turns_are_kept_in_order_while_store_and_outbox_are_locked(
    sqlite_url, request, how, is_new
):
    outbox = open_memory(sqlite_url).outbox
    if not is_new:
        file.OutboxFile(outbox).close()
    close_all()
    with locked(outbox, how):
        memory = soon(open_memory, sqlite_url, on_error="fallback")
        with stuck(sqlite_url, request):
            said = soon(say, memory, "first", flush=False)
        said += soon(say, memory, "second", flush=False)
        with pytest.raises(DeadlineExceeded, match="locked"):
            soon(memory.flush, 0.2)
    said += say(memory, "third", flush=False)
    assert memory.history("c1") == said
    assert spilled(memory) == []


def test_a_healthy_store_gets_the_turns_during_the_lock(sqlite_url):
    backend = open_memory(sqlite_url).backend
    backend.queued = True  # as a server is
    memory = Memory("u1", backend)
    with locked(memory.outbox):
        said = soon(say, memory, "Hello", flush=False)
        eventually(lambda: backend.history(memory.scope, "c1") == said)


def test_what_was_spilled_is_delivered_once(tmp_path, monkeypatch):
    service, path = Hosted(), tmp_path / "outbox.db"
    memory = Memory("u1", service, outbox=path)
    with locked(path):
        for text, id in (("a", "1"), ("a", "1"), ("other text", "1"), ("b", None), ("c", None)):
            assert soon(memory.record, [Turn("user", text, id)]) == 1
        assert [each.turns for each in backlogs(path)] == [5]
        assert {each.stat().st_mode & 0o777 for each in spilled(memory)} == {0o600}
        remove = Spill.remove
        monkeypatch.setattr(Spill, "remove", lambda *_: None)  # as if killed after the commit
    eventually(lambda: service.texts == ["a", "b", "c"])
    close_all()
    monkeypatch.setattr(Spill, "remove", remove)
    Memory("u1", service, outbox=path).flush()
    assert service.texts == ["a", "b", "c"] and spilled(memory) == []
    [refused] = backlogs(path)
    assert InvalidInput.__name__ in refused.refusal


def test_a_deletion_never_misses_turns_behind_the_lock(sqlite_url, request):
    memory, other = (open_memory(sqlite_url, user, on_error="fallback") for user in ("u1", "u2"))
    say(memory, "stored", role="tool", flush=False)
    file.OutboxFile(memory.outbox).close()
    with locked(memory.outbox):
        with stuck(sqlite_url, request):
            say(memory, "Zquilbert", flush=False)
        said = say(other, "kept", "forgotten", conversation_id="c2", flush=False)
        with WaitsEndAt(time.monotonic()):
            with pytest.raises(DeadlineExceeded, match="locked"):
                memory.forget_conversation("c1")
            assert other.forget(said[1].id)
            memory.erase()
        assert spilled(memory) == []
    assert (memory.history("c1"), other.history("c2")) == ([], said[:1])

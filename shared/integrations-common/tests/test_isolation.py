"""One user's calls, failures or backlog do not delay another's, and every wait has a deadline."""

import asyncio
import json
import random
import sqlite3
import threading
import time
from collections import defaultdict
from concurrent.futures import wait
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from integrations_common import Backend, BackendUnavailable, Hit, InvalidInput, Memory, Turn
from integrations_common._input import redaction, validation
from integrations_common._outbox.file import OutboxFile
from integrations_common._outbox.queue import Outbox, backlogs
from integrations_common._policy.shared_state import close_all
from integrations_common._runtime.backoff import Backoff
from integrations_common._runtime.threads import Pool
from integrations_common.adapter import Chat
from integrations_common.contract import limits
from integrations_common.contract.types import Batch, Scope
from integrations_common.testing.fixtures import eventually

faults = pytest.mark.expects_faults


class Service(Backend):
    """It hangs for the user `stuck` until it is released, and fails for the user `failing`."""

    name = destination = "the service"

    def __init__(self):
        self.released = threading.Event()
        self.hanging = []
        self.texts = defaultdict(list)

    def _enter(self, scope):
        if scope.user_id.startswith("stuck"):
            self.hanging.append(scope)
            self.released.wait(60)
        if scope.user_id.startswith("failing"):
            raise BackendUnavailable("This user's shard is down.")

    def record(self, scope, batch):
        self._enter(scope)
        self.texts[scope.user_id] += [turn.text for turn in batch.turns]
        return len(batch.turns)

    def recall(self, scope, query, deadline):
        self._enter(scope)
        return [Hit("1", "turn", "found", 1.0)]

    def flush(self, scope, timeout):
        self._enter(scope)

    def erase(self, scope):
        self.texts.pop(scope.user_id)


@pytest.fixture
def service():
    service = Service()
    yield service
    service.released.set()


def test_twins_call_a_subclass_s_overrides(service):
    calls = []

    class Audited(Memory):
        def record(self, turns, conversation_id="default"):
            calls.append("memory")
            return super().record(turns, conversation_id)

    class AuditedChat(Chat):
        def record(self, turns, run_id=None):
            calls.append("chat")

        def search(self, query):
            return "overridden"

    memory = Audited("alice", service)
    assert asyncio.run(memory.arecord([Turn("user", "hello")])) == 1
    asyncio.run(AuditedChat(memory).arecord([]))
    assert asyncio.run(AuditedChat(memory).asearch("a")) == "overridden"
    assert calls == ["memory", "chat"]


def test_a_recall_gets_a_thread_while_200_flushes_wait(service):
    async def main():
        flushes = [asyncio.create_task(Memory(f"stuck{n}", service).aflush()) for n in range(200)]
        await asyncio.to_thread(eventually, lambda: len(service.hanging) == 200)
        hits = await Memory("alice", service, recall_timeout=30).arecall("a")
        assert not any(flush.done() for flush in flushes)
        service.released.set()
        await asyncio.gather(*flushes)
        return hits

    assert len(asyncio.run(main())) == 1


@faults
def test_the_deadline_of_an_awaited_recall_starts_at_the_call(service):
    service.remote = False  # so that no breaker cuts the wait short
    memory = Memory("stuck", service, recall_timeout=1)

    async def main():
        return await asyncio.gather(*(memory.arecall("a") for _ in range(640)))

    started = time.monotonic()
    assert asyncio.run(main()) == [[]] * 640
    assert time.monotonic() - started < 4.5  # ten waves of a second each, if each began anew


@faults
def test_one_user_s_hung_recalls_take_neither_all_threads_nor_the_breaker(service):
    async def main():
        stuck = [Memory("stuck", service, recall_timeout=0.5) for _ in range(200)]
        await asyncio.gather(*(memory.arecall("a") for memory in stuck))

    asyncio.run(main())
    assert len(Memory("alice", service, recall_timeout=30).search("a")) == 1


@faults
def test_the_breaker_opens_for_everyone_when_three_users_fail(service):
    for number in range(3):
        assert Memory(f"failing{number}", service).recall("a") == []
    with pytest.raises(BackendUnavailable, match="Not tried"):
        Memory("alice", service).search("a")


@faults
@pytest.mark.parametrize("other", ["stuck", "failing"])
def test_one_user_s_delivery_does_not_hold_up_another_s(service, other, logged_faults):
    Memory(other, service).record([Turn("user", "a")])
    eventually(lambda: service.hanging or len(logged_faults) >= 3)
    alice = Memory("alice", service)
    alice.record([Turn("user", "b")])
    assert alice._access._sender._delivery.pause(alice.scope) == 0
    eventually(lambda: service.texts["alice"] == ["b"])


def test_users_who_keep_failing_are_no_outage():
    backoff = Backoff(10, 600)
    for user in "abc":
        backoff.failed(user)
    assert backoff.outage and 0 < backoff.wait("new") <= 10
    backoff.succeeded("new")
    assert backoff.wait("a") == 0
    for user in "abcabc":
        backoff.failed(user)
    assert not backoff.outage and backoff.wait("new") == 0 and backoff.wait("a") > 30


def test_a_key_s_jobs_keep_their_order_and_their_share():
    pool, gate, done = Pool("test", 4, share=1), threading.Event(), []
    jobs = [pool.submit(lambda n=n: (gate.wait(30), done.append(n)), "a") for n in range(50)]
    assert pool.within(30, lambda: "passed", "b") == "passed"
    gate.set()
    wait(jobs)
    assert done == list(range(50))


@faults
@pytest.mark.parametrize("queued", [True, False])
@pytest.mark.parametrize("damage", ["before it is opened", "while it is open"])
def test_a_broken_outbox_does_not_block_a_healthy_backend(
    service, queued, damage, tmp_path, caplog
):
    service.queued, path = queued, tmp_path / "outbox.db"
    if damage == "before it is opened":
        path.write_bytes(b"not a database" * 100)
    else:
        OutboxFile(path).close()
    memory = Memory("alice", service, outbox=path, on_error="raise", recall_timeout=30)
    if damage == "while it is open":
        with memory._access._sender._outbox.file.write() as db:
            db.execute("DROP TABLE queue")
    assert memory.record([Turn("user", "a"), Turn("user", "b")]) == 2
    memory.flush()
    assert service.texts["alice"] == ["a", "b"] and memory.search("a")
    memory.erase()
    assert "alice" not in service.texts
    assert caplog.text.count(f"Going on without {path}") == 1


def test_the_outbox_s_deleted_text_leaves_its_bytes_without_a_vacuum(tmp_path, monkeypatch):
    monkeypatch.setattr(OutboxFile, "rewrite", lambda _: pytest.fail("VACUUM"))
    outbox, rng = Outbox(tmp_path / "outbox.db", "there", "service"), random.Random(5)
    users = [Scope(f"person{number:03}x") for number in range(60)]
    for _ in range(900):
        scope = rng.choice(users)
        turns = tuple(Turn("user", f"{scope.user_id} said " * rng.randint(1, 400)) for _ in "ab")
        outbox.put(scope, Batch("c", turns, datetime.now(UTC)), deduplicate=False)
        scope = rng.choice(users)
        if entry := outbox.oldest(scope):
            number, batch = entry
            match rng.randrange(5):
                case 0:
                    outbox.delivered(number, batch)
                case 1:
                    outbox.narrow(number, replace(batch, turns=batch.turns[:1]))
                case 2:
                    outbox.set_aside(scope, number, batch, f"Refused {scope.user_id}")
    for scope in users[::2]:
        outbox.purge(scope)
    outbox.file.scrub()
    close_all()
    outbox.file.close()
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert [scope for scope in users if scope.user_id.encode() in stored] == users[1::2]


def test_an_outbox_of_format_1_keeps_its_entries_and_loses_its_old_text(service, tmp_path):
    from integrations_common._outbox import file

    path = tmp_path / "outbox.db"
    file.SqliteFile(path, file._APPLICATION_ID, file._MIGRATIONS[:1]).close()
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA secure_delete = OFF")
    for text, refusal in (("kept", None), ("refused", "No."), ("Zquilbert " * 9000, None)):
        turn = {"role": "user", "text": text, "id": text[:9], "relayed": None}
        batch = {"conversation_id": "c", "turns": [turn], "received": "2025-01-01T00:00:00+00:00"}
        row = (Scope("alice").key, refusal, json.dumps(batch | {"facts_only": False}))
        db.execute("INSERT INTO queue VALUES (NULL, 'the service', ?, 's', 1, 0, 0, ?, ?)", row)
    db.execute("DELETE FROM queue WHERE id = 3")
    db.close()
    assert b"Zquilbert" in path.read_bytes()
    Memory("alice", service, outbox=path).flush()
    assert service.texts["alice"] == ["kept"]
    assert [(each.scope, each.refusal) for each in backlogs(path)] == [(Scope("alice"), "No.")]
    close_all()
    assert b"Zquilbert" not in path.read_bytes()


def test_a_turn_that_grows_in_redaction_is_admitted_again():
    secret = "password=Zq8x1k "
    padding = "a " * (limits.TURN_BYTES // 2 - 500 * len(secret))
    metadata = {"note": secret * (limits.METADATA_BYTES // len(secret) - 1)}
    once = validation.admit(Turn("user", padding + secret * 1000, metadata=metadata), True)
    assert "Zq8x1k" not in once.text + once.metadata["note"] and once.text.startswith(padding)
    assert validation.admit(once, False) == once


@pytest.mark.parametrize(
    ("character", "cause"), [("\x01", "control characters"), ("\ud800", "limit is 4 MB")]
)
def test_a_turn_that_no_server_could_take_is_refused_at_once(service, character, cause):
    with pytest.raises(InvalidInput, match=cause):
        Memory("alice", service).record([Turn("user", character * 3_000_000)])


def test_a_secret_is_found_wherever_it_lies_in_a_long_text():
    secrets = f"DB_PASSWORD=Zq8x1kkw sk-{'Zx9' * 16} postgres://a:Zq8x1kkw@db/x 4111111111111111 "
    for edge in (redaction._STRETCH, redaction._STRETCH + redaction._OVERLAP):
        for before in range(0, len(secrets), 5):
            start, rest = " " * (edge - before), " " * 40_000
            assert (
                redaction.redact(start + secrets + rest) == start + redaction.redact(secrets) + rest
            )


def test_relayed_is_true_or_false():
    assert Turn("user", "a", relayed=None).relayed is False
    with pytest.raises(InvalidInput, match="relayed"):
        Turn("user", "a", relayed="no")

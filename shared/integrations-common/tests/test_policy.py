"""The error policy, deadlines, the breaker and the outbox, over a backend that can be broken."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from integrations_common import (
    Backend,
    BackendUnavailable,
    ConfigurationError,
    DeadlineExceeded,
    Hit,
    InvalidInput,
    Memory,
    NotAuthorized,
    Refused,
    Turn,
    Unsupported,
    tools,
)
from integrations_common._outbox.queue import backlogs
from integrations_common._policy.shared_state import close_all
from integrations_common.testing.fixtures import eventually

faults = pytest.mark.expects_faults
KEY = "sk-" + "Zx9" * 16


class Service(Backend):
    name = "the service"

    def __init__(self, destination="account-1"):
        self.destination = destination
        self.failure = None
        self.open = threading.Event()
        self.open.set()
        self.calls, self.texts, self.queries = 0, [], []

    def _enter(self):
        self.calls += 1
        self.open.wait(30)
        if self.failure:
            raise self.failure

    def record(self, scope, batch):
        self._enter()
        if batch.turns[0].text == "forbidden":
            raise Refused("It said no.")
        self.texts += [turn.text for turn in batch.turns]
        return len(batch.turns)

    def recall(self, scope, query, deadline):
        self._enter()
        self.queries.append(query.text)
        return [Hit(text, "turn", text, 1.0) for text in self.texts]

    def forget(self, scope, id, conversation_id):
        return False

    def erase(self, scope):
        self.texts.clear()


@pytest.fixture
def service():
    service = Service()
    yield service
    service.open.set()


@pytest.fixture
def memory(service):
    return Memory("alice", service)


def say(memory, *texts):
    return memory.record([Turn("user", text, id=text) for text in texts], "c1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"user_id": " "}, "user_id is blank"),
        ({"user_id": None}, "user_id must be a string"),
        ({"user_id": "a" * 513}, "limit is 512"),
        ({"user_id": "a\x00"}, "NUL"),
        ({"tenant_id": ""}, "tenant_id is blank"),
        ({"on_error": "ignore"}, "on_error"),
        ({"backend": "redis://:hunter22@host"}, "Unknown backend URL scheme 'redis'"),
        ({"backend": "memory.db"}, "no scheme"),
        ({"backend": 5}, "got int"),
        ({"facts_only": True}, "cannot keep facts"),
    ],
)
def test_a_mistake_in_set_up_raises_at_once(service, arguments, cause):
    with pytest.raises(ConfigurationError, match=cause) as raised:
        Memory(**{"user_id": "alice", "backend": service, **arguments})
    assert "hunter22" not in str(raised.value)


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (Turn("user", "é" * (2**21 + 1)), "limit is 4 MB"),
        (Turn("user", "a", id="i" * 513), "limit is 512"),
        (Turn("user", "a", metadata={"n": float("nan")}), "must be JSON"),
        ({"role": "user"}, "Expected Turn"),
    ],
)
def test_a_bad_turn_refuses_its_whole_batch(memory, service, turn, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory.record([Turn("user", "fine"), turn], "c1")
    memory.flush()
    assert service.texts == []


def test_importing_loads_nothing_heavy():
    heavy = "{'numpy', 'onnxruntime', 'grpc', 'fastapi', 'httpx', 'memwell'}"
    code = f"import sys, integrations_common; sys.exit(str({heavy} & set(sys.modules)))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.strip() == b"set()"
    )


def test_secrets_are_masked_in_turns_and_queries(memory, service):
    memory.record([Turn("user", f"use {KEY}")])
    memory.flush()
    memory.recall(f"what is {KEY} " + "very " * 100_000 + "long?")
    assert service.texts == ["use [REDACTED]"]
    [query] = service.queries
    assert query.startswith("what is [REDACTED]") and query.endswith("long?")
    assert len(query) <= 2000


def test_what_the_model_sees_is_left_out(memory):
    say(memory, "earlier", "being answered")
    memory.flush()
    block = memory.context("x", exclude=[Turn("user", "being answered")])
    assert ("earlier" in block, "being answered" in block) == (True, False)


def test_a_missing_call_says_so(memory):
    with pytest.raises(Unsupported, match="the service cannot list facts"):
        memory.facts()


@faults
def test_a_failed_recall_is_empty_and_logged_once(memory, service, caplog):
    service.failure = BackendUnavailable(f"Down, with {KEY}.")
    assert (memory.recall("a"), memory.context("a")) == ([], "")
    [message] = caplog.messages
    assert "Down, with [REDACTED]" in message
    assert tools.search(memory, "a") == tools.UNAVAILABLE


@faults
def test_a_hang_is_cut_short_until_the_breaker_opens(service):
    memory = Memory("alice", service, recall_timeout=0.05)
    service.open.clear()
    assert [memory.recall("a") for _ in range(10)] == [[]] * 10
    assert eventually(lambda: service.calls == 3)


@faults
def test_coroutines_do_not_queue_behind_each_other(service):
    memory = Memory("alice", service, recall_timeout=20)
    service.open.clear()

    async def main():
        asking = [asyncio.create_task(memory.arecall("a")) for _ in range(20)]
        await asyncio.to_thread(eventually, lambda: service.calls == 20)
        service.open.set()
        return await asyncio.gather(*asking)

    assert asyncio.run(main()) == [[]] * 20


def test_a_stuck_call_does_not_hold_up_exit():
    code = """
import threading
from integrations_common import Backend, Memory, Turn
class Stuck(Backend):
    name = destination = "stuck"
    def record(self, *_): threading.Event().wait()
    recall = record
memory = Memory("alice", Stuck(), recall_timeout=0.05)
memory.record([Turn("user", "hello")])
assert memory.recall("hello") == []
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


@faults
def test_turns_outlast_an_outage_in_order_and_once(memory, service):
    service.failure = BackendUnavailable("Down.")
    assert (say(memory, "a", "b"), say(memory, "b", "c")) == (2, 1)
    with pytest.raises(DeadlineExceeded, match="stay queued"):
        memory.flush(timeout=0.3)
    service.failure = None
    eventually(lambda: service.texts == ["a", "b", "c"])
    assert say(memory, "a") == 0


@faults
def test_a_restart_delivers_only_to_the_same_account(memory, service):
    service.failure = BackendUnavailable("Down.")
    say(memory, "a")
    close_all()
    other, same = Service("account-2"), Service()
    Memory("alice", other).flush()
    assert [(b.service, b.turns) for b in backlogs(memory.outbox)] == [("the service", 1)]
    Memory("bob", same)
    eventually(lambda: same.texts == ["a"])
    assert other.texts == []


def test_two_senders_never_deliver_twice(service):
    twin = Service()
    twin.texts = service.texts
    memories = [Memory("alice", service), Memory("alice", twin)]
    for number in range(40):
        say(memories[number % 2], str(number))
    with ThreadPoolExecutor() as pool:
        list(pool.map(Memory.flush, memories))
    assert service.texts == [str(number) for number in range(40)]


@faults
def test_a_refusal_is_set_aside_and_blocks_nothing(memory, service, caplog):
    say(memory, "a", "forbidden", "b")
    memory.flush()
    assert service.texts == ["a", "b"]
    assert "It said no" in caplog.text
    memory.flush(retry_refused=True)
    assert service.calls == 4
    assert [(b.turns, b.refusal) for b in backlogs(memory.outbox)] == [(1, "Refused: It said no.")]


@faults
def test_a_bad_key_pauses_delivery(memory, service):
    service.failure = NotAuthorized("Bad key.", status=401)
    say(memory, "a")
    with pytest.raises(NotAuthorized):
        memory.flush()
    service.failure = None
    memory.flush()
    assert service.texts == ["a"]


@faults
def test_a_rate_limit_is_respected_even_by_flush(memory, service):
    service.failure = BackendUnavailable("Slow down.", status=429, retry_after=60)
    say(memory, "a")
    with pytest.raises(DeadlineExceeded, match="pause"):
        memory.flush(timeout=1.5)
    assert service.calls == 1


@faults
def test_raise_waits_for_the_delivery(service):
    memory = Memory("alice", service, on_error="raise")
    say(memory, "a")
    assert service.texts == ["a"]
    with pytest.raises(Refused):
        say(memory, "forbidden")
    service.failure = BackendUnavailable("Down.")
    with pytest.raises(BackendUnavailable, match="Down"):
        say(memory, "b")


@faults
def test_deleting_reaches_the_queue_and_its_bytes(memory, service, private_home):
    def stored():
        return b"".join(path.read_bytes() for path in private_home.rglob("*") if path.is_file())

    service.failure = BackendUnavailable("Down.")
    say(memory, "Zquilbert", "Vorplenk")
    with pytest.raises(BackendUnavailable):  # the other turn is still queued
        memory.forget("Zquilbert")
    assert [backlog.turns for backlog in backlogs(memory.outbox)] == [1]
    memory.erase()
    service.failure = None
    memory.flush()
    assert service.texts == []
    close_all()
    assert b"Zquilbert" not in stored() and b"Vorplenk" not in stored()


def test_erase_outwaits_a_write_that_is_on_its_way(memory, service):
    service.open.clear()
    say(memory, "a")
    eventually(lambda: service.calls)
    with ThreadPoolExecutor() as pool:
        erasing = pool.submit(memory.erase)
        eventually(lambda: not backlogs(memory.outbox))
        service.open.set()
        erasing.result()
    assert service.texts == []

"""One hostile user, one frozen dependency and 200 waiting calls, all at once.

Every other user's recall answers within 1.2 s, with its hits unless its own database is the frozen
one, and every `record` of theirs returns within 2 s. Nothing acknowledged is lost, and nothing
erased returns. The quick form allows a busy machine several times as long.
"""

import asyncio
import itertools
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import pytest
from engine_helpers import locked, open_memory, stuck, texts
from hostile_texts import UNITS, repeated
from llm_helpers import answering
from memwell_server import ServerProcess, create_token
from stand_ins.openai import OpenAIStandIn

from integrations_common import BackendUnavailable, Memory, Turn
from integrations_common._outbox.file import OutboxFile
from integrations_common.contract.limits import TURN_BYTES

pytestmark = pytest.mark.expects_faults

_SCHEDULING = 0.1  # between a deadline and the caller waking up
_HELD_UP = 0.25  # a call counts as waiting after this many seconds
WAITING = 200
HOSTILE = ("combining marks", "a long ligature", "secrets", "one identifier", "sentences")


@pytest.mark.parametrize(("door", "frozen"), [("library", "store"), ("server", "llm")])
def test_others_are_served_under_stress(sqlite_url, door, frozen, request, tmp_path):
    stress(request, tmp_path, sqlite_url, door, frozen, size=100_000, rounds=4, slack=8)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("frozen", ["store", "llm", "embedder", "outbox"])
@pytest.mark.parametrize("door", ["library", "server"])
def test_others_are_served_in_time_under_stress(url, door, frozen, request, tmp_path):
    stress(request, tmp_path, url, door, frozen, size=TURN_BYTES, rounds=40, slack=1)


class Freezable(OpenAIStandIn):
    """While `running` is clear, it takes requests and does not answer them."""

    def __init__(self):
        super().__init__(answering())
        self.running = threading.Event()
        self.running.set()

    def chat(self, body):
        return self.running.wait() and super().chat(body)

    def embeddings(self, body):
        return self.running.wait() and super().embeddings(body)


@dataclass
class Seen:
    recalls: list = field(default_factory=list)
    records: list = field(default_factory=list)
    found: list = field(default_factory=list)
    most_waiting: int = 0
    hostile_turns: int = 0


def stress(request, folder, store, door, frozen, *, size, rounds, slack):
    with ExitStack() as running, ExitStack() as freeze:
        if frozen in ("llm", "embedder"):
            service = running.enter_context(Freezable())
            setenv = request.getfixturevalue("monkeypatch").setenv
            setenv(f"MEMWELL_{frozen.upper()}_URL", service.url)
            setenv(f"MEMWELL_{frozen.upper()}_MODEL", "stand-in")
        url = store
        if door == "server":
            token = create_token(store, "--service")
            url = running.enter_context(ServerProcess(store)).url_with(token)
        users = [Memory(f"user{n}", url, recall_timeout=1.2 * slack) for n in range(3)]
        waiting = [Memory(f"waiting{n}", url) for n in range(WAITING)]
        for user in users:
            patient = open_memory(url, user.scope.user_id)
            patient.remember("I keep bees.")
            assert patient.search("bees")
        if frozen == "store":
            freeze.enter_context(stuck(store, request))
        elif frozen == "outbox":
            OutboxFile(users[0].outbox).close()
            freeze.enter_context(locked(users[0].outbox))
        else:
            service.running.clear()
            freeze.callback(service.running.set)

        seen = asyncio.run(_traffic(Memory("hostile", url), waiting, users, size, rounds))
        print(
            f"slowest recall {max(seen.recalls):.2f} s, slowest record {max(seen.records):.2f} s, "
            f"{sum(seen.found)} of {len(seen.found)} recalls with hits, "
            f"{seen.most_waiting} calls waiting, {seen.hostile_turns} hostile turns"
        )
        assert seen.most_waiting == WAITING or frozen == "outbox"  # the store takes those turns
        assert max(seen.recalls) < 1.2 * slack + _SCHEDULING and max(seen.records) < 2 * slack
        assert all(seen.found) or (frozen == "store" and not store.startswith("sqlite"))

        # The erase has an outbox of its own, as another machine would, so it purges no queued turn.
        elsewhere = Memory("user0", url, outbox=folder / "another-outbox.db")
        freeze.close()
        elsewhere.erase()
        said = [f"Step {number}" for number in range(rounds)]
        assert [_history(user) for user in users] == [[], said, said]
        assert [_history(user) for user in waiting] == [["Hello"]] * WAITING


def _history(memory):
    with suppress(BackendUnavailable):  # it also waits for work that is pausing after the freeze
        memory.flush(timeout=0.1)
    return texts(memory.history())


async def _traffic(hostile, waiting, users, size, rounds):
    async def wait(memory):
        while True:
            in_flush[memory] = time.monotonic()
            with suppress(BackendUnavailable):
                await memory.aflush(timeout=30)
            del in_flush[memory]
            await asyncio.sleep(1)

    def count_waiting():
        held_up = sum(since <= time.monotonic() - _HELD_UP for since in in_flush.values())
        seen.most_waiting = max(seen.most_waiting, held_up)

    async def arrive():
        hello = [Turn("user", "Hello", "hello")]
        assert all(await asyncio.gather(*(timed(m.arecord(hello), seen.records) for m in waiting)))
        noise.extend(asyncio.create_task(wait(memory)) for memory in waiting)
        await asyncio.sleep(2 * _HELD_UP)
        count_waiting()

    async def misbehave():
        for number, text in enumerate(itertools.cycle(hostile_texts)):
            seen.hostile_turns += await hostile.arecord([Turn("user", text, str(number))])
            await asyncio.gather(*(hostile.acontext(text[:4000], limit=10**6) for _ in range(8)))

    async def timed(call, times):
        started = time.monotonic()
        result = await call
        times.append(time.monotonic() - started)
        return result

    async def chat(memory):
        for number in range(rounds):
            seen.found.append(bool(await timed(memory.arecall("bees"), seen.recalls)))
            step = [Turn("user", f"Step {number}", str(number))]
            assert await timed(memory.arecord(step), seen.records)
            await asyncio.sleep(0.2)  # a person's pace
            count_waiting()

    hostile_texts = [repeated(UNITS[name], size) for name in HOSTILE]
    seen, in_flush = Seen(), {}
    noise = [asyncio.create_task(misbehave())]
    await asyncio.gather(arrive(), *map(chat, users))
    assert not any(task.done() for task in noise)
    return seen

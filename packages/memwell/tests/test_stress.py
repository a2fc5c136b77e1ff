"""One hostile user, one frozen dependency and 200 waiting calls, all at once.

Every other user's recall answers within 1.2 s, with its hits unless its own database is the frozen
one, and every `record` returns within 2 s. The quick form allows a busy machine several times that.
"""

import asyncio
import itertools
import socket
import time
from contextlib import ExitStack, suppress

import pytest
from engine_helpers import open_memory, stuck, texts
from hostile_texts import UNITS, repeated
from memwell_server import ServerProcess, create_token

from integrations_common import BackendUnavailable, Memory, Turn
from integrations_common.contract.limits import TURN_BYTES

pytestmark = pytest.mark.expects_faults

_SCHEDULING = 0.1  # between a deadline and the caller waking up
HOSTILE = ("combining marks", "a long ligature", "secrets", "one identifier", "sentences")


@pytest.mark.parametrize(("door", "frozen"), [("library", "store"), ("server", "llm")])
def test_others_are_served_under_stress(sqlite_url, door, frozen, request):
    stress(request, sqlite_url, door, frozen, size=100_000, rounds=4, slack=8)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("frozen", ["store", "llm"])
@pytest.mark.parametrize("door", ["library", "server"])
def test_others_are_served_in_time_under_stress(url, door, frozen, request):
    stress(request, url, door, frozen, size=TURN_BYTES, rounds=40, slack=1)


def stress(request, store, door, frozen, *, size, rounds, slack):
    with ExitStack() as running, ExitStack() as freeze:
        if frozen == "llm":  # it takes connections, and never answers
            llm = freeze.enter_context(socket.create_server(("127.0.0.1", 0)))
            setenv = request.getfixturevalue("monkeypatch").setenv
            setenv("MEMWELL_LLM_URL", f"http://127.0.0.1:{llm.getsockname()[1]}/v1")
            setenv("MEMWELL_LLM_MODEL", "frozen")
        url = store
        if door == "server":
            token = create_token(store, "--service")
            url = running.enter_context(ServerProcess(store)).url_with(token)
        users = [Memory(f"user{n}", url, recall_timeout=1.2 * slack) for n in range(3)]
        for user in users:
            patient = open_memory(url, user.scope.user_id)
            patient.remember("I keep bees.")
            assert patient.search("bees")
        if frozen == "store":
            freeze.enter_context(stuck(store, request))

        recalls, records, found = asyncio.run(_traffic(url, users, size, rounds))
        print(f"slowest recall {max(recalls):.2f} s, slowest record {max(records):.2f} s")
        assert max(recalls) < 1.2 * slack + _SCHEDULING and max(records) < 2 * slack
        assert all(found) or (frozen == "store" and not store.startswith("sqlite"))

        freeze.close()
        users[0].erase()
        for user in users:
            with suppress(BackendUnavailable):  # it also waits for the LLM, which is gone
                user.flush(timeout=5)
        said = [f"Step {number}" for number in range(rounds)]
        assert [texts(user.history()) for user in users] == [[], said, said]


async def _traffic(url, users, size, rounds):
    async def wait(memory):
        await memory.arecord([Turn("user", "Hello", "hello")])
        while True:
            with suppress(BackendUnavailable):
                await memory.aflush(timeout=30)
            await asyncio.sleep(1)

    async def misbehave(memory):
        for number, text in enumerate(itertools.cycle(hostile)):
            await memory.arecord([Turn("user", text, str(number))])
            await asyncio.gather(*(memory.acontext(text[:4000], limit=10**6) for _ in range(8)))

    async def timed(call, times):
        started = time.monotonic()
        result = await call
        times.append(time.monotonic() - started)
        return result

    async def chat(memory):
        for number in range(rounds):
            found.append(bool(await timed(memory.arecall("bees"), recalls)))
            assert await timed(
                memory.arecord([Turn("user", f"Step {number}", str(number))]), records
            )
            await asyncio.sleep(0.2)  # a person's pace

    hostile = [repeated(UNITS[name], size) for name in HOSTILE]
    recalls, records, found = [], [], []
    noise = [asyncio.create_task(wait(Memory(f"waiting{n}", url))) for n in range(200)]
    noise.append(asyncio.create_task(misbehave(Memory("hostile", url))))
    await asyncio.gather(*map(chat, users))
    assert not any(task.done() for task in noise)
    return recalls, records, found

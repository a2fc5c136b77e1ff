"""What an adapter adds to a step, over the same agent with a bare `context` and `record`."""

import asyncio
import inspect
import itertools
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from integrations_common._policy.shared_state import close_all
from integrations_common.contract.types import Turn
from integrations_common.memory import Memory

ANSWER = "Noted."
"""What the model should say, at once."""

Ask = Callable[[str, str, str], Any]
"""Runs a step for a user, a conversation and a text. It may be a coroutine function."""

_CONVERSATIONS, _STEPS = 30, 10
_TOPICS = list(
    itertools.product(
        ("bees", "kayak", "oboe", "garden", "thesis", "boiler", "passport", "marathon", "kiln"),
        ("Porto", "Ghent", "Tartu", "Oban", "Split", "Lima", "Busan"),
    )
)


def print_costs(agents: Mapping[str, Callable[[str | None], Ask]]) -> None:
    """Print a Markdown table. Each agent is built from a URL, or from None to have no memory.

    Each user starts with 1,000 turns. The three ways take turns at every step, so that they meet
    the same noise, and background work is finished before each.
    """
    print("| Median ms a step | No memory | Bare context and record | Adapter | Adapter adds |")
    print("|---|---:|---:|---:|---:|")
    for name, build in agents.items():
        with tempfile.TemporaryDirectory() as folder:
            alone, bare, adapted = asyncio.run(_medians(build, f"sqlite:///{folder}/memory.db"))
            close_all()
        print(f"| {name} | {alone:.2f} | {bare:.2f} | {adapted:.2f} | {adapted - bare:.2f} |")


async def _medians(build: Callable[[str | None], Ask], url: str) -> list[float]:
    memories = [Memory(user, url) for user in ("bare", "adapted")]
    for memory in memories:
        notes = itertools.islice(enumerate(itertools.cycle(_TOPICS)), 1000)
        memory.record(Turn("user", f"Day {n}: my {a} is in {b}.", str(n)) for n, (a, b) in notes)
    plain = build(None)
    ways = {"alone": plain, "bare": _by_hand(plain, memories[0]), "adapted": build(url)}
    times: dict[str, list[float]] = {user: [] for user in ways}
    for step in range(_CONVERSATIONS * _STEPS):
        text = "What about my {} in {}?".format(*_TOPICS[step % len(_TOPICS)])
        for user, ask in ways.items():
            for memory in memories:
                memory.flush()
            start = time.perf_counter()
            if inspect.isawaitable(result := ask(user, f"{user}-{step // _STEPS}", text)):
                await result
            times[user].append(time.perf_counter() - start)
    if len(memories[1].history("adapted-0")) != 2 * _STEPS:
        raise RuntimeError(
            "The adapter did not record the conversation, so its time means nothing."
        )
    return [1000 * statistics.median(seconds) for seconds in times.values()]


def _by_hand(plain: Ask, memory: Memory) -> Ask:
    def exchange(text: str) -> list[Turn]:
        return [Turn("user", text, uuid.uuid4().hex), Turn("assistant", ANSWER, uuid.uuid4().hex)]

    def ask(user: str, conversation: str, text: str) -> None:
        memory.context(text)
        plain(user, conversation, text)
        memory.record(exchange(text), conversation)

    async def aask(user: str, conversation: str, text: str) -> None:
        await memory.acontext(text)
        await plain(user, conversation, text)
        await memory.arecord(exchange(text), conversation)

    return aask if inspect.iscoroutinefunction(plain) else ask

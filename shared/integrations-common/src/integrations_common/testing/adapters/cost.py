"""What an adapter adds to a step, over the same agent with a bare `context` and `record`."""

import asyncio
import inspect
import itertools
import random
import statistics
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from integrations_common._policy.shared_state import close_all
from integrations_common.contract.types import Role, Turn
from integrations_common.memory import Memory

ANSWER = "Noted."
"""What the model should say, at once."""

Ask = Callable[[str, str, str], Any]
"""Runs a step for a user, a conversation and a text. It may be a coroutine function."""

_CONVERSATIONS, _STEPS = 30, 10
_THINGS = ("kayak", "oboe", "thesis", "boiler", "passport", "kiln", "hedge", "invoice", "piano")
_TOWNS = (
    "Porto",
    "Ghent",
    "Tartu",
    "Oban",
    "Split",
    "Lima",
    "Busan",
    "Cork",
    "Graz",
    "Turku",
    "Nara",
    "Quito",
    "Perth",
    "Fez",
)
_EVENTS = (
    "A courier lost the {} somewhere near {}.",
    "The {} from {} cost more than expected.",
    "It rained all day, so the {} stayed in {}.",
    "A neighbour borrowed the {} for a wedding in {}.",
    "Customs held the {} for a week outside {}.",
    "Someone photographed the {} at a fair in {}.",
    "The insurer asked why the {} went to {}.",
    "A shop repaired the {} during the strike in {}.",
)
_ASKINGS = ("Who had the {} in {}?", "How much was the {} from {}?", "Was the {} damaged near {}?")


def print_costs(agents: Mapping[str, Callable[[str | None], Ask]]) -> None:
    """Print a Markdown table. Each agent is built from a URL, or from None to have no memory.

    Each user starts with 1,000 turns. The three ways take turns at every step, so that they meet
    the same noise. Each follows one write and its background work, which leave the CPU's caches
    equally cold.
    """
    print("| Median ms a step | No memory | Bare context and record | Adapter | Adapter adds |")
    print("|---|---:|---:|---:|---:|")
    for name, build in agents.items():
        with tempfile.TemporaryDirectory() as folder:
            alone, bare, adapted = asyncio.run(_medians(build, f"sqlite:///{folder}/memory.db"))
            close_all()
        print(f"| {name} | {alone:.2f} | {bare:.2f} | {adapted:.2f} | {adapted - bare:.2f} |")


async def _medians(build: Callable[[str | None], Ask], url: str) -> list[float]:
    memories = [Memory(user, url) for user in ("bare", "adapted", "other")]
    for memory in memories[:2]:
        memory.record(Turn("user", text) for text in _sentences(_EVENTS, 1000))
    plain = build(None)
    ways = {"alone": plain, "bare": _by_hand(plain, memories[0]), "adapted": build(url)}
    times: dict[str, list[float]] = {user: [] for user in ways}
    for step, text in enumerate(_sentences(_ASKINGS, _CONVERSATIONS * _STEPS)):
        for user, ask in ways.items():
            if user == "bare":  # the way before it wrote nothing
                memories[2].record([Turn("user", text), Turn("assistant", ANSWER)])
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


def _sentences(forms: tuple[str, ...], count: int) -> list[str]:
    """No two are the same, since repeats make a block cost several searches."""
    every = [form.format(*words) for form, *words in itertools.product(forms, _THINGS, _TOWNS)]
    return random.Random(0).sample(every, count)


def _by_hand(plain: Ask, memory: Memory) -> Ask:
    """Like an adapter, it keeps what the model already sees out of the block."""
    seen: defaultdict[str, list[Turn]] = defaultdict(list)

    def said(conversation: str, role: Role, text: str) -> list[Turn]:
        seen[conversation].append(Turn(role, text, uuid.uuid4().hex))
        return seen[conversation]

    def ask(user: str, conversation: str, text: str) -> None:
        memory.context(text, conversation_id=conversation, exclude=said(conversation, "user", text))
        plain(user, conversation, text)
        memory.record(said(conversation, "assistant", ANSWER)[-2:], conversation)

    async def aask(user: str, conversation: str, text: str) -> None:
        turns = said(conversation, "user", text)
        await memory.acontext(text, conversation_id=conversation, exclude=turns)
        await plain(user, conversation, text)
        await memory.arecord(said(conversation, "assistant", ANSWER)[-2:], conversation)

    return aask if inspect.iscoroutinefunction(plain) else ask

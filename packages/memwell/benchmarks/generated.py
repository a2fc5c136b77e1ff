"""Made-up chats of any length, and files that hold them, kept between runs.

Rare words follow Zipf's law, as in real text, so that the vocabulary grows with the history.
"""

import multiprocessing
import random
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import click

from integrations_common import Memory, Turn
from integrations_common.contract.ids import seed
from memwell.store.sqlite import Sqlite

T = TypeVar("T")

USER = "user"
CONVERSATION_TURNS = 20

_THINGS = {
    "garden": "tomato bed,compost heap,pear tree,hedge,greenhouse,rain barrel,seedlings",
    "trip": "ferry,night train,hostel,passport,rental car,museum pass,hiking map",
    "project": "database,release,invoice,deadline,test suite,dashboard,contract",
    "kitchen": "sourdough,curry,oven,spice rack,risotto,kettle,birthday cake",
    "band": "cello,rehearsal,amplifier,set list,chorus,drum kit,recording",
    "house": "boiler,roof,mortgage,staircase,wallpaper,fuse box,balcony",
    "training": "marathon,knee,bicycle,swimming lesson,stopwatch,diet,yoga mat",
    "course": "thesis,exam,lecture,grammar book,scholarship,essay,library card",
}
_WORDS = {
    "did": "fixed,ordered,cancelled,photographed,borrowed,sold,checked,moved,replaced,paid for",
    "how": "late,expensive,wonderful,broken,noisy,ready,confusing,cheap,tiny,better than expected",
    "when": "yesterday,last week,on Monday,in March,this morning,two years ago,after lunch,in June",
    "kin": "sister,neighbour,manager,dentist,cousin,landlord,teacher,oldest friend",
}
_FACTS = (
    "My {kin} {name} lives in {place}.",
    "I really like the {thing} from {place}.",
    "I own a {thing} that I call {name}.",
)
_SAID = (
    "{name} {did} the {thing} {when}, and it was {how}.",
    "The {thing} in {place} cost {number} euros.",
    "Could you help with the {thing} for the {topic}?",
    "Is the {other} still {how}, or has {name} looked at it?",
    "According to {name}, the {thing} and the {other} were {how} {when}.",
    "Ticket REF-{number} is about the {thing}.",
)
_REPLIES = (
    "Start with the {thing}, then ask {name} about the {other}.",
    "A {thing} that is {how} can hold up the whole {topic}.",
    "People in {place} usually pay about {number} for that.",
    "Have you {did} the {other} yet?",
    "It may help to note what {name} said {when}.",
)
_QUESTIONS = (
    "What did {name} say about the {thing}?",
    "When was the {thing} in {place} {how}?",
    "Who {did} the {thing} for the {topic} {when}?",
    "How much did the {thing} from {place} cost?",
)
_SYLLABLES = [first + last for first in "bdfgklmnprstvz" for last in ("a", "en", "i", "or", "u")]
_NAMES = 50_000
_START = datetime(2020, 1, 1, tzinfo=UTC)


def _name(chance: random.Random) -> str:
    rank = int(_NAMES ** chance.random()) + len(_SYLLABLES)
    name = ""
    while rank:
        rank, place = divmod(rank, len(_SYLLABLES))
        name += _SYLLABLES[place]
    return name.title()


def _sentence(chance: random.Random, forms: tuple[str, ...], topic: str) -> str:
    thing, other = chance.sample(_THINGS[topic].split(","), 2)
    return chance.choice(forms).format(
        **{slot: chance.choice(words.split(",")) for slot, words in _WORDS.items()},
        topic=topic,
        thing=thing,
        other=other,
        name=_name(chance),
        place=_name(chance) + "by",
        number=chance.randrange(9999),
    )


def conversations(count: int, name: str) -> Iterator[tuple[str, list[Turn]]]:
    """Yield `count` turns in all. The same `name` gives the same ones, whatever the count."""
    chance = random.Random(name)
    for first in range(0, count, CONVERSATION_TURNS):
        topic, turns = chance.choice(list(_THINGS)), []
        for n in range(first, min(first + CONVERSATION_TURNS, count)):
            forms = _REPLIES if n % 2 else _FACTS if chance.random() < 0.1 else _SAID
            text = " ".join(_sentence(chance, forms, topic) for _ in range(chance.randint(1, 3)))
            at = _START + timedelta(minutes=15 * n)
            turns.append(Turn("assistant" if n % 2 else "user", text, f"{name}-{n}", at=at))
        yield f"{name}-{first // CONVERSATION_TURNS}", turns


def turns(count: int, name: str) -> list[Turn]:
    return [turn for _, some in conversations(count, name) for turn in some]


def questions() -> Iterator[str]:
    """Yield questions on the chats' topics without end, and none twice."""
    chance, asked = random.Random(0), set()
    while True:
        question = _sentence(chance, _QUESTIONS, chance.choice(list(_THINGS)))
        if question not in asked:
            asked.add(question)
            yield question


def url(path: Path) -> str:
    return f"sqlite:///{path}"


def in_new_process(call: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(call, *arguments).result()


def copy_of_store(cache: Path, to: Path, count: int, others: int = 0) -> Path:
    """Give a file in which `USER` has `count` turns, and `others` have a conversation each."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Sqlite(Path(folder, "empty.db"))) as db,
        db.read() as tx,
    ):
        tables = tx.execute("SELECT sql FROM sqlite_master ORDER BY name").fetchall()
    key = seed(version("memwell"), Path(__file__).read_text(), repr(tables))[:12]
    kept = cache / f"generated-{count}-{others}-{key}.db"
    if not (ready := kept.with_suffix(".ready")).exists():
        click.echo(f"Building {kept}; an interrupted build is resumed", err=True)
        in_new_process(_build, kept, count, others)
        ready.touch()
    return Path(shutil.copy(kept, to))


def _build(path: Path, count: int, others: int) -> None:
    sizes = {USER: count} | {f"other{n}": CONVERSATION_TURNS for n in range(others)}
    memories = {user: Memory(user, url(path), on_error="raise") for user in sizes}
    chats = {user: conversations(size, user) for user, size in sizes.items()}
    # In a shared file, one user's rows lie scattered among the others'.
    order = [user for user, size in sizes.items() for _ in range(0, size, CONVERSATION_TURNS)]
    random.Random(0).shuffle(order)
    for user in order:
        conversation, some = next(chats[user])
        memories[user].record(some, conversation)
    for memory in memories.values():
        memory.flush()
        if memory.backend.pending(memory.scope):
            raise RuntimeError("The model is missing: see `memwell doctor`.")
    memories[USER].backend.close()

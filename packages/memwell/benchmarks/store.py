"""The CPU time of filtered recalls, of listing users and of erasing one, in a large SQLite file.

To build it quickly, vectors are those of a few hundred turns plus noise, and facts are left out.
"""

import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import click
import generated
import numpy as np
from folders import cache_option
from generated import USER, url
from measure import figure, machine, table, use_default_settings

from integrations_common import Admin, Memory
from integrations_common.contract.types import Batch, Scope
from memwell.engine.writes import Writes
from memwell.models.loader import loader_for
from memwell.models.minilm import MiniLM
from memwell.models.reading import Reading
from memwell.recall.index.vectors import from_reading
from memwell.store import entries, users
from memwell.store.sqlite import Sqlite

_QUESTIONS, _VECTORS, _PAGES = 40, 300, 20
_DIMENSIONS = 384


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", type=click.IntRange(1000), default=100_000, help="One user's history.")
@click.option("--users", "others", type=click.IntRange(5000), default=100_000, help="Other users.")
@cache_option
def main(turns: int, others: int, cache: Path) -> None:
    use_default_settings()
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        path = Path(folder) / "memory.db"
        middle = _build(Sqlite(path), turns, others)
        rows = [*_recalls(path, turns, middle), *_administration(path, others)]
        Admin(url(path)).backend.close()
    click.echo(f"{machine()}.\n\n{table(['Measure', 'CPU time', 'Against'], rows)}")


def _build(db: Sqlite, turns: int, others: int) -> datetime:
    """Return the time of the turn in the middle."""
    model, writes = loader_for(None).require(), Writes(db, MiniLM.name, with_llm=False)
    samples = generated.turns(_VECTORS, "vectors")
    vectors = cycle([from_reading(Reading(model, turn.text), turn.role) for turn in samples])
    chance, times = np.random.default_rng(0), []
    for number, (id, said) in enumerate(generated.conversations(turns, USER)):
        tags = {"product": "abcd"[number % 4], "tier": number % 3}
        tagged = tuple(replace(turn, metadata={**tags, "ticket": turn.id}) for turn in said)
        namespace = f"project{number % 2}"
        writes.record(Scope(USER), Batch(id, tagged, datetime.now(UTC), namespace=namespace))
        times.append(said[0].at or datetime.now(UTC))
    with db.write() as tx:
        user = users.lock(tx, users.owner_of(Scope(USER)))
        assert user is not None
        for n in range(1, turns + 1):
            entries.change(tx, user, n, todo=0, vectors=_with_noise(next(vectors), chance))
        for number in range(others):
            users.lock_or_create(tx, Scope(f"other{number}", "acme"), MiniLM.name, 1)
    db.close()
    return times[len(times) // 2]


def _with_noise(stored: bytes, chance: np.random.Generator) -> bytes:
    """Equal vectors would look like a flood of copies, which a recall takes time to thin out."""
    values = np.frombuffer(stored[-_DIMENSIONS:], np.int8)
    mixed = 0.8 * values + chance.normal(0, 0.6 * values.std(), _DIMENSIONS)
    return stored[:-_DIMENSIONS] + bytes(mixed.clip(-127, 127).astype(np.int8))


def _cpu(call: Callable[[Any], object], arguments: Iterable[Any]) -> list[float]:
    """Return the milliseconds of each call, on all threads."""
    times = []
    for argument in arguments:
        start = time.process_time()
        call(argument)
        times.append(1000 * (time.process_time() - start))
    return times


def _recalls(path: Path, turns: int, middle: datetime) -> list[tuple[str, str, str]]:
    plain = Memory(USER, url(path), recall_timeout=600)
    project = Memory(USER, url(path), namespace="project0", recall_timeout=600)
    tickets = (f"{USER}-{n}" for n in range(turns))
    ways: dict[str, Callable[[str], object]] = {
        "no filter": plain.search,
        "a namespace": project.search,
        "`since`": lambda q: plain.search(q, since=middle),
        "two keys": lambda q: plain.search(q, where={"product": "a", "tier": {"gte": 1}}),
        "`ne` on a unique key": lambda q: plain.search(q, where={"ticket": {"ne": next(tickets)}}),
        "`gt` on a unique key": lambda q: plain.search(q, where={"ticket": {"gt": next(tickets)}}),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    for question in islice(generated.questions(), _QUESTIONS):
        for name, way in ways.items():  # in turn, so that a busy moment slows all alike
            times[name] += _cpu(way, [question])
    base = median(times["no filter"])
    return [
        (
            f"Recall p50, {turns:,} turns, {name}",
            f"{figure(median(own))} ms",
            f"{median(own) / base:.2f}x no filter; the first took {figure(own[0])} ms",
        )
        for name, own in times.items()
    ]


def _administration(path: Path, others: int) -> list[tuple[str, str, str]]:
    admin = Admin(url(path))
    first, last = (
        median(_cpu(lambda after: admin.user_page("acme", after=after), [cursor] * _PAGES))
        for cursor in (None, "f")
    )
    leavers = [Memory(f"leaver{number}", url(path)) for number in range(_PAGES)]
    for memory in leavers:
        memory.record(generated.turns(1, "leaver"))
        memory.flush()
    erasing, size = median(_cpu(Memory.erase, leavers)), path.stat().st_size / 2**20
    return [
        (
            f"A late page of {others:,} users",
            f"{figure(last)} ms",
            f"the first: {figure(first)} ms",
        ),
        (f"Erasing a one-turn user from {size:.0f} MB", f"{figure(erasing)} ms", ""),
    ]


if __name__ == "__main__":
    main()

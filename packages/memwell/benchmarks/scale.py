"""How memwell holds up with a long history, many users, a busy machine and an import under way."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import click
import generated
import psutil
from folders import cache_option
from generated import USER, in_new_process, url
from measure import Warnings, figure, machine, milliseconds, p95, table, use_default_settings

from integrations_common import Memory
from memwell.connect import database
from memwell.store.transfer import copy_store

sys.path.append(str(Path(__file__).resolve().parents[3] / "tests-matrix"))

from postgres_cluster import Cluster

Row = tuple[str, str, str]
"""A measure, its figure, and what that is compared with."""

_USUAL_TURNS, _QUESTIONS, _ADDITIONS, _STARTS = 1000, 200, 30, 3
_GAP_SECONDS = 0.01  # recalls with no gap would keep the import from running at all
_SMALL_CACHE_MB = 8
_ACTIVE_USERS, _ACTIVE_TURNS, _COLD_RECALLS = 30, 10_000, 60
_PARTS = ("history", "active", "crowd")


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", type=click.IntRange(1000), default=100_000, help="The long history.")
@click.option("--users", type=click.IntRange(4), default=1000, help="The other users.")
@click.option("--imported", type=click.IntRange(100), default=5000, help="The import's turns.")
@click.option("--part", "parts", multiple=True, type=click.Choice(_PARTS), default=_PARTS)
@cache_option
def main(turns: int, users: int, imported: int, parts: tuple[str, ...], cache: Path) -> None:
    use_default_settings()
    with tempfile.TemporaryDirectory(dir=cache) as name:
        folder, rows = Path(name), []
        os.environ["MEMWELL_HOME"] = name
        if "history" in parts:
            rows += _long_history(cache, folder, turns)
        if "active" in parts:
            rows += _active_users(cache, folder)
        if "crowd" in parts:
            rows += _crowd(cache, folder, users, imported)
    click.echo(f"{machine()}.\n\n{table(['Measure', 'Figure', 'Against'], rows)}")


def _long_history(cache: Path, folder: Path, turns: int) -> list[Row]:
    usual = generated.copy_of_store(cache, folder / "short.db", _USUAL_TURNS)
    long = generated.copy_of_store(cache, folder / "long.db", turns)
    return [
        (f"File with {turns:,} turns", f"{long.stat().st_size / 2**20:.0f} MB", ""),
        _starts(usual, _USUAL_TURNS),
        _starts(long, turns),
        *in_new_process(_recalls, usual, long, turns),
    ]


def _active_users(cache: Path, folder: Path) -> list[Row]:
    """The users are copies of one, each in a store of its own. A process has one cache for all."""
    first = generated.copy_of_store(cache, folder / "active.db", _ACTIVE_TURNS)
    files = [url(shutil.copy(first, folder / f"active{n}.db")) for n in range(_ACTIVE_USERS)]
    rows = [in_new_process(_cold, "SQLite", files[:2])]
    with Cluster() as cluster, closing(database(url(first))) as source:
        databases = [cluster.new_database(), cluster.new_database()]
        for each in databases:
            with closing(database(each)) as target:
                copy_store(source, target, lambda _: None)
        rows.append(in_new_process(_cold, "Postgres", databases))
    return rows + in_new_process(_in_turn, files)


def _crowd(cache: Path, folder: Path, users: int, imported: int) -> list[Row]:
    usual = generated.copy_of_store(cache, folder / "usual.db", _USUAL_TURNS)
    crowd = generated.copy_of_store(cache, folder / "crowd.db", _USUAL_TURNS, users)
    return [
        in_new_process(_beside_others, usual, crowd, users),
        in_new_process(_when_busy, usual),
        in_new_process(_visitors, crowd, users),
        in_new_process(_leavers, folder / "leavers.db", users),
        in_new_process(_during_import, crowd, "importer", imported),
        in_new_process(_during_import, usual, USER, imported),
    ]


def _starts(path: Path, turns: int) -> Row:
    runs = [in_new_process(_first_recall, path) for _ in range(_STARTS)]
    times, whole = zip(*runs, strict=True)
    verdict = "with vectors" if all(whole) else "FELL BACK to keywords or to nothing"
    title = f"First recall in a new process, {turns:,} turns"
    return title, f"{figure(median(times))} ms", f"a budget of 1,200 ms; {verdict}"


def _first_recall(path: Path) -> tuple[float, bool]:
    warnings, memory = Warnings(), Memory(USER, url(path))
    start = time.perf_counter()
    hits = memory.recall("What was said about the boiler?")
    return 1000 * (time.perf_counter() - start), bool(hits) and not warnings.seen


def _warmed(path: Path) -> Memory:
    Memory(USER, url(path), recall_timeout=600).search("What was said about the roof?")
    return Memory(USER, url(path))


def _versus(title: str, value: float, base: float, base_title: str) -> Row:
    return title, f"{figure(value)} ms", f"{value / base:.2f}x {base_title} ({figure(base)} ms)"


def _medians(memories: list[Memory], questions: Iterator[str]) -> list[float]:
    times: list[list[float]] = [[] for _ in memories]
    for _ in range(_QUESTIONS):  # in turn, so that a busy moment slows all alike
        for memory, own in zip(memories, times, strict=True):
            own += milliseconds(memory.recall, [next(questions)])
    return list(map(median, times))


def _recalls(usual: Path, long: Path, turns: int) -> list[Row]:
    warnings, questions = Warnings(), generated.questions()
    memories = [_warmed(usual), _warmed(long)]
    base, at_length = _medians(memories, questions)
    resident, after = _resident(), []
    for turn in generated.turns(_ADDITIONS, "later"):
        memories[1].record([turn], "later")
        memories[1].flush()
        after += milliseconds(memories[1].recall, [next(questions)])
    warnings.check()
    return [
        _versus(f"Recall p50, {turns:,} turns", at_length, base, f"{_USUAL_TURNS:,} turns"),
        _versus("Recall p50 right after one more turn", median(after), at_length, "no new turn"),
        ("The slowest of those", f"{figure(max(after))} ms", ""),
        (f"Memory with {turns:,} turns loaded", f"{resident:.0f} MB", ""),
    ]


def _beside_others(usual: Path, crowd: Path, users: int) -> Row:
    warnings = Warnings()
    alone, in_crowd = _medians([_warmed(usual), _warmed(crowd)], generated.questions())
    warnings.check()
    return _versus(f"Recall p50 beside {users:,} other users", in_crowd, alone, "alone")


def _first_and_second(memories: list[Memory], count: int) -> tuple[float, float]:
    """Let the users take turns to recall twice, and return the median of each of the two."""
    questions = generated.questions()
    visits = islice(cycle(memories), len(memories) + count)
    times = [milliseconds(memory.recall, islice(questions, 2)) for memory in visits]
    first, second = map(median, zip(*times[len(memories) :], strict=True))
    return first, second


def _cold(name: str, stores: list[str]) -> Row:
    # It has room for one of the users, so each pushes the other out.
    os.environ["MEMWELL_INDEX_MB"] = str(_SMALL_CACHE_MB)
    warnings = Warnings()
    cold, warm = _first_and_second([Memory(USER, each) for each in stores], _COLD_RECALLS)
    warnings.check()
    title = f"First recall of a user with {_ACTIVE_TURNS:,} turns who is not in the cache, {name}"
    return _versus(title, cold, warm, "the next")


def _in_turn(stores: list[str]) -> list[Row]:
    warnings, memories = Warnings(), [Memory(USER, each) for each in stores]
    for memory in memories:  # an active user also writes, which takes room in the cache too
        memory.recall("What was said about the roof?")
        memory.record(generated.turns(generated.CONVERSATION_TURNS, "later"), "later")
        memory.flush()
    first, second = _first_and_second(memories, _QUESTIONS)
    warnings.check()
    who = f"{len(stores)} active users of {_ACTIVE_TURNS:,} turns"
    return [
        _versus(f"Recall p50 while {who} take turns", first, second, "the same user's next"),
        (f"Memory with {who}", f"{_resident():.0f} MB", ""),
    ]


def _when_busy(path: Path) -> Row:
    memory, questions = _warmed(path), generated.questions()
    idle = median(milliseconds(memory.recall, islice(questions, _QUESTIONS)))
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range((os.cpu_count() or 2) - 1)]
    try:
        busy = median(milliseconds(memory.recall, islice(questions, _QUESTIONS)))
    finally:
        for other in others:
            other.kill()
    return _versus("Recall p50 while every other core is busy", busy, idle, "idle")


def _resident() -> float:
    return psutil.Process().memory_info().rss / 2**20


def _growth(title: str, users: int, serve: Callable[[str, str], object]) -> Row:
    warnings, questions, sizes = Warnings(), generated.questions(), []
    for number in range(users):
        serve(f"other{number}", next(questions))
        sizes.append(_resident())
    warnings.check()
    earlier = f"{sizes[users // 4]:.0f} MB after a quarter, {sizes[users // 2]:.0f} MB after half"
    return title, f"{sizes[-1]:.0f} MB", earlier


def _visitors(crowd: Path, users: int) -> Row:
    # The default cache would hold all of these users, and so show nothing of its bound.
    os.environ["MEMWELL_INDEX_MB"] = str(_SMALL_CACHE_MB)
    _warmed(crowd)
    title = f"Memory after {users:,} users recall (MEMWELL_INDEX_MB={_SMALL_CACHE_MB})"
    return _growth(title, users, lambda user, query: Memory(user, url(crowd)).recall(query))


def _leavers(path: Path, users: int) -> Row:
    def come_and_go(user: str, query: str) -> None:
        memory = Memory(user, url(path))
        memory.record(generated.turns(2, user))
        memory.flush()
        memory.recall(query)
        memory.erase()

    return _growth(f"Memory after {users:,} users write, recall and are erased", users, come_and_go)


def _during_import(path: Path, importer: str, count: int) -> Row:
    warnings, questions, memory = Warnings(), generated.questions(), _warmed(path)
    chats, writer = list(generated.conversations(count, "imported")), Memory(importer, url(path))

    def paced() -> float:
        time.sleep(_GAP_SECONDS)
        return milliseconds(memory.recall, [next(questions)])[0]

    def import_all() -> None:
        for conversation, turns in chats:
            writer.record(turns, conversation)
        writer.flush()

    idle, busy = [paced() for _ in range(_QUESTIONS)], []
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(import_all)
        while not importing.done():
            busy.append(paced())
    importing.result()
    warnings.check()
    who = "the same user" if importer == USER else "another user"
    return _versus(f"Recall p95 while {who} imports {count:,} turns", p95(busy), p95(idle), "idle")


if __name__ == "__main__":
    main()

"""Every feature through the library, HTTP, MCP and the CLI, at a usual size and ten times that.

Each round writes before it reads, so no listing comes from a cache. A CLI time is that of a whole
process, and an HTTP time includes the client's outbox.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import click
import generated
import mcp
from anyio.from_thread import start_blocking_portal
from folders import cache_option
from generated import USER, url
from measure import Warnings, figure, machine, table, use_default_settings

from integrations_common import Memory, Turn

sys.path.append(str(Path(__file__).resolve().parents[3] / "tests-matrix"))

from memwell_server import ServerProcess, create_token

_MEMWELL = [sys.executable, "-m", "memwell"]
_CONVERSATION = f"{USER}-0"
_IMPORTED = 100
_IMPORT = f"import {_IMPORTED} turns"


@dataclass
class Round:
    """What one round writes and asks. None of it comes up twice."""

    number: int
    questions: Iterator[str]

    def __post_init__(self) -> None:
        self.name = f"round{self.number}"
        self.turn, *self.turns = generated.turns(1 + _IMPORTED, self.name)
        self.fact = f"My locker at pool {self.number} has a green door."
        self.doomed = f"{USER}-{self.number}"


Features = dict[str, Callable[[Round], object]]


def _of_memory(memory: Memory) -> Features:
    def imported(r: Round) -> None:
        memory.record(r.turns, r.name)
        memory.flush()

    def forget(r: Round) -> None:
        memory.forget(r.doomed)
        memory.flush()  # clears the bytes, as the CLI and MCP always do

    return {
        "record": lambda r: memory.record([r.turn], r.name),
        "remember": lambda r: memory.remember(r.fact),
        "flush": lambda r: memory.flush(),
        _IMPORT: imported,
        "persona": lambda r: memory.persona(),  # before `context`, which would cache it
        "recall": lambda r: memory.search(next(r.questions)),
        "context": lambda r: memory.context(next(r.questions)),
        "facts": lambda r: memory.facts(),
        "scenes": lambda r: memory.scenes(),
        "conversations": lambda r: memory.conversations(),
        "history": lambda r: memory.history(_CONVERSATION),
        "compaction": lambda r: memory.compaction(r.name, 300),
        "export": lambda r: list(memory.export()),
        "doctor": lambda r: memory.backend.status(),
        "forget": forget,
        "erase": lambda r: memory.erase(),
    }


@contextlib.contextmanager
def library(store: str) -> Iterator[Features]:
    memory = Memory(USER, store, on_error="raise")
    yield _of_memory(memory)
    memory.backend.close()


@contextlib.contextmanager
def http(store: str) -> Iterator[Features]:
    token = create_token(store, "--user", USER)
    with ServerProcess(store) as server:
        yield _of_memory(Memory(USER, server.url_with(token), on_error="raise"))


@contextlib.contextmanager
def over_mcp(store: str) -> Iterator[Features]:
    arguments = [*_MEMWELL[1:], "mcp", "--backend", store]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(mcp.Client(server)) as client,
    ):

        def call(tool: str, **arguments: Any) -> None:
            if (result := portal.call(client.call_tool, tool, arguments)).is_error:
                raise click.ClickException(f"{tool} failed: {result.content}")

        yield {
            "remember": lambda r: call("store_memory", content=r.fact),
            "recall": lambda r: call("search_memory", query=next(r.questions), limit=10),
            "facts": lambda r: call("list_memories"),
            "conversations": lambda r: call("list_conversations"),
            "history": lambda r: call("read_conversation", conversation_id=_CONVERSATION),
            "forget": lambda r: call("forget_memory", id=r.doomed),
        }


@contextlib.contextmanager
def cli(store: str) -> Iterator[Features]:
    run = partial(_run, store)

    def imported(turns: list[Turn], name: str, *options: str) -> None:
        text = json.dumps([asdict(turn) for turn in turns], default=str)
        run("import", "-", "--conversation", name, *options, text=text)

    def plain(command: str) -> Callable[[Round], object]:
        return lambda r: run(command)

    yield {
        "record": lambda r: imported([r.turn], r.name, "--no-wait"),
        "remember": lambda r: run("remember", r.fact),
        "flush": plain("flush"),
        _IMPORT: lambda r: imported(r.turns, r.name),
        "recall": lambda r: run("recall", next(r.questions)),
        "context": lambda r: run("context", next(r.questions)),
        **{
            n: plain(n) for n in ("facts", "persona", "scenes", "conversations", "export", "doctor")
        },
        "history": lambda r: run("history", _CONVERSATION),
        "forget": lambda r: run("forget", r.doomed),
        "erase": lambda r: run("erase", "--yes"),
    }


def _run(store: str, *arguments: str, text: str = "") -> str:
    command = [*_MEMWELL, *arguments, "--backend", store]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"`memwell {arguments[0]}` failed: {done.stderr or done.stdout}")
    return done.stdout


def _time(features: Features, rounds: int) -> dict[str, float]:
    """Return each feature's median, after a round that loads the model and the index."""
    times, questions = defaultdict(list), generated.questions()
    for number in range(rounds + 1):
        this = Round(number, questions)
        for name, feature in features.items():
            if name != "erase" or number == rounds:
                start = time.perf_counter()
                feature(this)
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(each[-rounds:]) for name, each in times.items()}


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", type=click.IntRange(100), default=1000, help="The usual size.")
@click.option("--rounds", type=click.IntRange(1, 50), default=3, help="Timed calls of a feature.")
@cache_option
def main(turns: int, rounds: int, cache: Path) -> None:
    use_default_settings()
    warnings, columns = Warnings(), {}
    interfaces = {"Library": library, "HTTP": http, "MCP": over_mcp, "CLI": cli}
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        os.environ.update(MEMWELL_HOME=folder, MEMWELL_USER=USER)
        for name, interface in interfaces.items():
            for size in (turns, 10 * turns):
                click.echo(f"{name}, {size:,} turns", err=True)
                path = generated.copy_of_store(cache, Path(folder) / f"{name}{size}.db", size)
                with interface(url(path)) as features:
                    columns[f"{name}, {size:,}"] = _time(features, rounds)
    warnings.check()
    rows = [
        [name, *(figure(each[name]) if name in each else "" for each in columns.values())]
        for name in next(iter(columns.values()))
    ]
    click.echo(f"{machine()}. Median ms, by interface and turns stored.\n")
    click.echo(table(["Feature", *columns], rows))


if __name__ == "__main__":
    main()

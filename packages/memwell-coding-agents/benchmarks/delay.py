"""How long a hook delays a prompt, beside a bare `memwell recall` on the same store."""

import json
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median

import click

from integrations_common import Memory
from memwell import incidents
from memwell_coding_agents.hook.recalling import RECORDED_BY_HOOK
from memwell_coding_agents.hook.repository import namespace_of

sys.path.append(str(Path(__file__).parents[2] / "memwell/benchmarks"))

import generated
from folders import cache_option
from measure import figure, machine, table, use_default_settings

_PROGRAMS = Path(sys.executable).parent
_BARE = "`memwell recall`"
_CROWDED = "A prompt that mostly matches the user's other chats"


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", type=click.IntRange(100), default=20_000, help="The turns in the store.")
@click.option("--rounds", type=click.IntRange(1), default=30, help="The prompts that are timed.")
@cache_option
def main(turns: int, rounds: int, cache: Path) -> None:
    use_default_settings()
    project, kept = cache / "project", cache / f"coding-{turns}.db"
    (project / ".git").mkdir(parents=True, exist_ok=True)
    (project / ".git/HEAD").touch()
    _fill(kept, turns, namespace_of(project))
    times = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=cache) as home:
        with closing(sqlite3.connect(kept)) as old:
            old.execute("VACUUM INTO ?", (f"{home}/memory.db",))
        os.environ["MEMWELL_HOME"] = home

        def hook(name: str, session: int, **fields: str) -> tuple[float, float, bytes]:
            event = {"hook_event_name": name, "cwd": str(project), "session_id": f"s{session}"}
            return _timed(["memwell-hook"], json.dumps(event | fields))

        for count, question in enumerate(islice(generated.questions(), rounds)):
            session = count // 10
            if not count % 10:
                times["The start of a session"].append(hook("SessionStart", session))
            times[_BARE].append(_timed(["memwell", "recall", question]))
            times["A prompt"].append(hook("UserPromptSubmit", session, prompt=question))
            reply = generated.turns(2, question)[1].text
            times["After a reply"].append(hook("Stop", session, last_assistant_message=reply))
            new = {"cwd": f"{home}/new{count}"}
            hook("SessionStart", session, **new)
            times[_CROWDED].append(hook("UserPromptSubmit", session, prompt=question, **new))
            hook("Stop", session, **new)
        for incident in incidents.listed():  # a hook that gave up would flatter the figures
            click.echo(f"NOT VALID: {incident.step}: {incident.cause}")
    wall, cpu = ({k: median(run[n] for run in runs) for k, runs in times.items()} for n in (0, 1))
    rows = [
        (name, *(f"{figure(ms[name])} ms, {ms[name] / ms[_BARE]:.2f}x" for ms in (wall, cpu)))
        for name in times
    ]
    given = [len(run[2]) for run in times["A prompt"] if run[2]]
    click.echo(f"{machine()}.\n\n{table(['Median', 'Wall time', 'CPU time'], rows)}\n")
    click.echo(f"{len(given)} of {rounds} prompts got memories: {median(given):.0f} bytes each.")


def _fill(path: Path, turns: int, namespace: str) -> None:
    """Of ten conversations, eight are in the project, one in another and one in none."""
    if (ready := path.with_suffix(".ready")).exists():
        return
    click.echo(f"Building {path}; an interrupted build is resumed", err=True)
    for count, (name, some) in enumerate(generated.conversations(turns, "coding")):
        where = {8: "another", 9: None}.get(count % 10, namespace)
        memory = Memory("default", generated.url(path), namespace=where, on_error="raise")
        if where:  # as a hook leaves them: each prompt notes what it was given
            given = [{"given": {f"{count:016}{n:016}": "0" * 10}} for n in range(len(some))]
            some = [
                replace(turn, metadata=RECORDED_BY_HOOK | (noted if turn.role == "user" else {}))
                for turn, noted in zip(some, given, strict=True)
            ]
        memory.record(some, name)
    memory.flush()
    memory.backend.close()
    ready.touch()


def _timed(command: list[str], given: str = "") -> tuple[float, float, bytes]:
    """Return a program's wall time and CPU time in ms, and its output."""

    def clocks() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * time.perf_counter(), 1000 * (used.ru_utime + used.ru_stime)

    before = clocks()
    output = subprocess.check_output([_PROGRAMS / command[0], *command[1:]], input=given.encode())
    after = clocks()
    return after[0] - before[0], after[1] - before[1], output


if __name__ == "__main__":
    main()

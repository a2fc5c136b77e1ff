"""`memwell demo`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from memwell.cli import progress
from memwell.cli.options import json_option
from memwell.cli.output import print_json

_NEXT = """\
That was a temporary file, now deleted. With a memory of your own:
  memwell remember "I keep bees."
  memwell import conversations.json    # from ChatGPT or Claude
  memwell recall "What are my hobbies?"
"""


@click.command("demo")
@json_option
def command(as_json: bool) -> None:
    """Record a chat in one process and recall from it in another, in a temporary folder."""
    console = Console(highlight=False, markup=False, quiet=as_json)
    with tempfile.TemporaryDirectory(prefix="memwell-demo-") as folder:
        console.print("1. One process records three conversations, and exits.\n", style="bold")
        recorded = _step("record", folder, "Recording (the first run downloads a 24 MB model)")
        _show_recorded(console, recorded)
        console.print("\n2. A new process opens the file, and asks.\n", style="bold")
        recalled = _step("recall", folder, "Recalling")
        _show_recalled(console, recalled)
    console.print(f"\n{_NEXT}", end="")
    if as_json:
        print_json(recorded | recalled)


def _step(name: str, folder: str, title: str) -> dict[str, Any]:
    # Of the user's settings, only where the model is: no store, key or service of theirs is used.
    env = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith("MEMWELL_") or key.startswith("MEMWELL_MODEL_")
    }
    url = f"sqlite:///{Path(folder) / 'demo.db'}"
    with progress.bar(title):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "memwell.cli.demo_steps", name, url],
            env=env | {"MEMWELL_HOME": folder},
            capture_output=True,
            errors="replace",
        )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise click.ClickException(f"The demo could not {name}: {cause}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def _show_recorded(console: Console, recorded: dict[str, Any]) -> None:
    table, last = Table.grid(padding=(0, 2)), None
    for day, role, text in recorded["turns"]:
        table.add_row(Text(day if day != last else "", "dim"), Text(role, "cyan"), text)
        last = day
    _indented(console, table)
    _indented(
        console,
        Text(f"\nEach turn was safe on disk in {recorded['write_ms']:.1f} ms (median).", "dim"),
    )
    if not recorded["with_model"]:
        warning = "The model is missing, so recall is by keyword only. `memwell doctor` says why."
        _indented(console, Text(warning, "yellow"))


def _show_recalled(console: Console, recalled: dict[str, Any]) -> None:
    for answer in recalled["answers"]:
        aside = f"  {answer['ms']:.1f} ms, {answer['point']}"
        _indented(console, Text.assemble((answer["question"], "cyan"), (aside, "dim")))
        table = Table.grid(padding=(0, 2))
        for hit in answer["hits"]:
            table.add_row(Text(f"  {hit['score']:.2f}", "green"), hit["text"])
        _indented(console, table if answer["hits"] else Text("  nothing is recalled"))
    _indented(
        console, Text(f"\nOpening the file and the model took {recalled['open_ms']:.0f} ms.", "dim")
    )
    if recalled["facts"]:
        console.print("\n3. The facts that hold now, found with no LLM.\n", style="bold")
        _indented(console, Text("\n".join(recalled["facts"])))


def _indented(console: Console, content: Table | Text) -> None:
    console.print(Padding(content, (0, 0, 0, 3), expand=False))

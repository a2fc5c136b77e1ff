"""Printing: results on stdout, remarks on stderr, and users' text only ever as text."""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import click

# Terminal escapes, and the marks that reorder or hide the text around them.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    click.echo(printable(text))


def remark(text: str) -> None:
    click.echo(printable(text), err=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def day(at: datetime | None) -> str:
    return at.date().isoformat() if at else ""


def print_json(value: object) -> None:
    """Print in ASCII, which no terminal obeys and every console's encoding can hold."""
    click.echo(json.dumps(value, indent=2, default=_plain))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table whose last column wraps. The others stay whole, so ids can be copied."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    console = Console()
    lines: list[Sequence[object]] = [columns, *rows]
    heads = [[" ".join(printable(str(cell)).split()) for cell in line[:-1]] for line in lines]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*heads, strict=True)]
    room = max(console.width - sum(widths), 30)
    for place, (head, line) in enumerate(zip(heads, lines, strict=True)):
        text = printable(str(line[-1]))
        parts = text.split("\n")
        if sys.stdout.isatty():  # a pipe gets whole lines, for grep
            parts = [part.plain.rstrip() for part in Text(text).wrap(console, room)]
        lead = "".join(c + " " * (w - cell_len(c)) for c, w in zip(head, widths, strict=True))
        row = lead + ("\n" + " " * sum(widths)).join(parts)
        click.secho(row.rstrip(), bold=place == 0 or None)


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

"""What the commands that list things share."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import click

from integrations_common import Memory
from memwell.cli.options import Target
from memwell.cli.output import counted, print_json, print_table, remark


class _Identified(Protocol):
    @property
    def id(self) -> str | None: ...


T = TypeVar("T", bound=_Identified)

ids_option = click.option("--ids", is_flag=True, help="Show the ids that other commands take.")


def show(
    items: Sequence[T],
    columns: dict[str, Callable[[T], object]],
    *,
    nothing: str,
    target: Target,
    as_json: bool,
    ids: bool = False,
) -> None:
    """Print the items as JSON or as a table. If there are none, say `nothing`, and for whom."""
    if as_json:
        print_json(items)
    elif not items:
        say_nothing(nothing, target)
    else:
        if ids:
            columns = {"Id": lambda item: item.id, **columns}
        print_table(list(columns), ([cell(item) for cell in columns.values()] for item in items))


def say_nothing(nothing: str, target: Target) -> None:
    hint = " Name another with --user." if target.user is None else ""
    remark(f"{nothing} for {target.who}.{hint}")


def note_backlog(memory: Memory) -> None:
    """A list of what is distilled must not pass for complete while turns wait."""
    if waiting := memory.backend.pending(memory.scope):
        remark(f"Not yet looked at: {counted(waiting, 'turn')}. `memwell flush` finishes that.")

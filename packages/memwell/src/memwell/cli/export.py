"""`memwell export`."""

import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import click

from memwell.cli import progress
from memwell.cli.options import Target, json_option, target_options
from memwell.cli.output import print_json, remark
from memwell.importers.backup import Backup, lines
from memwell.settings import sqlite_path


@click.command("export")
@click.argument(
    "file", default="-", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path)
)
@click.option("--force", is_flag=True, help="Replace FILE if it is there.")
@target_options
@json_option
def command(file: Path, force: bool, target: Target, as_json: bool) -> None:
    """Write all of a user's memory as JSON Lines, to FILE or to standard output.

    `memwell import` reads it back, into any backend that can restore.
    """
    piped = str(file) == "-"
    if not piped and file.exists():
        if not file.is_file() or file.resolve() == sqlite_path(target.url):
            raise click.ClickException(f"{file} is the memory itself, or no plain file.")
        if not force:
            raise click.ClickException(f"{file} is already there. Pass --force to replace it.")
    memory = target.open()
    with progress.bar("Reading"):
        backup = Backup(memory.scope, list(memory.export()))
    if not backup.entries:  # an empty backup of a mistyped user would pass for a good one
        raise click.ClickException(f"Nothing is kept for {target.who}, so nothing was written.")
    if piped:
        sys.stdout.buffer.writelines(lines(backup))
        sys.stdout.buffer.flush()
        return
    try:
        _write(file.resolve(), lines(backup))
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from error
    if as_json:
        print_json({"file": str(file), "entries": len(backup.entries)})
    else:
        remark(f"Exported {target.who} to {file}. Entries: {len(backup.entries):,}.")


def _write(path: Path, content: Iterable[bytes]) -> None:
    """Make the file appear whole or not at all, readable by its owner alone."""
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".memwell-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.writelines(content)
            file.flush()
            os.fsync(handle)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)

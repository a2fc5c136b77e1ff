"""`memwell vacuum`."""

import click

from memwell.cli import progress
from memwell.cli.options import Target, backend_option, json_option
from memwell.cli.output import print_json, say
from memwell.connect import database
from memwell.settings import sqlite_path


@click.command("vacuum")
@backend_option
@json_option
def command(backend: str | None, as_json: bool) -> None:
    """Shrink a SQLite file by the space of what was deleted. Writers wait meanwhile.

    Deleted text is gone from the file without this.
    """
    url = Target(None, None, backend).existing_url()
    if not sqlite_path(url):
        raise click.UsageError("Only a SQLite file needs this. Name one with --backend.")
    with progress.bar("Shrinking"):
        before, after = database(url).vacuum()
    if as_json:
        print_json({"bytes_before": before, "bytes_after": after})
    else:
        say(f"The file went from {before / 2**20:,.1f} MB to {after / 2**20:,.1f} MB.")

"""`memwell move`."""

from contextlib import closing
from pathlib import Path

import click

from integrations_common.engine_support import backlogs
from memwell.cli import progress
from memwell.cli.options import Target, backend_option, json_option
from memwell.cli.output import counted, print_json, remark, say
from memwell.connect import database
from memwell.settings import sqlite_path
from memwell.store import transfer


@click.command("move")
@click.option("--to", required=True, metavar="URL", help="An empty Postgres database.")
@backend_option
@json_option
def command(to: str, backend: str | None, as_json: bool) -> None:
    """Copy a whole SQLite store to Postgres: all users, their vectors, and the server's tokens.

    Stop the programs that use the file first. It is left as it is.
    """
    url = Target(None, None, backend).existing_url()
    if not (path := sqlite_path(url)) or not to.lower().startswith(("postgres:", "postgresql:")):
        raise click.UsageError("--backend names a sqlite:/// file, and --to a postgresql:// URL.")
    if not path.exists():
        raise click.ClickException(f"There is no memory file at {path}. Name one with --backend.")
    if backlogs(Path(f"{path}-outbox")):
        raise click.ClickException(
            "Turns still wait in the file's outbox, and would be left behind. Deliver them with "
            "`memwell flush --retry-refused`, and try again."
        )
    with (
        closing(database(url)) as source,
        closing(database(to)) as target,
        progress.bar("Copying", transfer.count_entries(source)) as show,
    ):
        rows = transfer.copy_store(source, target, show)
    if as_json:
        print_json({name: rows[name] for name in ("users", "entries", "tokens")})
        return
    copied = f"{counted(rows['users'], 'user')} and {counted(rows['tokens'], 'token')}"
    say(f"Copied {copied} to {target.name}.")
    remark(f"Point MEMWELL_URL at it, and then delete {path}, which later erasures do not reach.")

"""`memwell erase`."""

import click

from memwell.cli import progress
from memwell.cli.options import DEFAULT_USER, Target, json_option, target_options
from memwell.cli.output import print_json, printable, say


@click.command("erase")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@target_options
@json_option
def command(yes: bool, target: Target, as_json: bool) -> None:
    """Delete all that is kept or queued for a user, who must be named. There is no undo."""
    if target.user is None:
        raise click.UsageError(f"Name the user to erase, as in --user {DEFAULT_USER}.")
    memory = target.open()
    if not yes:
        question = f"Delete all memory of {target.who} from {memory.backend.name}?"
        click.confirm(printable(question), abort=True, err=True)
    # Erasing a mistyped user succeeds too, and must not read as if the right one were gone.
    empty = memory.backend.supports("export") and not any(memory.backend.export(memory.scope))
    with progress.bar("Erasing"):
        memory.erase()
    if as_json:
        print_json({"erased": {"user_id": target.user_id, "tenant_id": target.tenant}})
    else:
        say(f"Nothing was stored for {target.who}." if empty else f"Erased {target.who}.")

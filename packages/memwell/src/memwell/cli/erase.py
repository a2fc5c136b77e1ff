"""`memwell erase`."""

import click

from integrations_common import Admin, Memory, NotAuthorized, Unsupported
from memwell.cli import progress
from memwell.cli.options import DEFAULT_USER, Target, json_option, target_options, yes_option
from memwell.cli.output import print_json, printable, remark, say


@click.command("erase")
@yes_option
@target_options
@json_option
def command(yes: bool, target: Target, as_json: bool) -> None:
    """Delete all that is kept or queued for a user, who must be named. There is no undo."""
    if target.user is None:
        raise click.UsageError(f"Name the user to erase, as in --user {DEFAULT_USER}.")
    memory = target.open()
    empty = memory.backend.supports("export") and not any(memory.backend.export(memory.scope))
    others = _other_tenants(memory)
    if empty and others:
        raise click.ClickException(
            printable(
                f"Nothing was erased: there is no {target.who}, but there is a user of that name "
                f"in {others}. Say which with --tenant."
            )
        )
    if not yes:
        question = f"Delete all memory of {target.who} from {memory.backend.name}?"
        click.confirm(printable(question), abort=True, err=True)
    with progress.bar("Erasing"):
        memory.erase()
    if as_json:
        print_json({"erased": {"user_id": target.user_id, "tenant_id": target.tenant}})
    else:
        # Erasing a mistyped user succeeds too, and must not read as if the right one were gone.
        say(f"Nothing was stored for {target.who}." if empty else f"Erased {target.who}.")
    if others and target.tenant is None:
        remark(f"Not erased: the user of the same name in {others}. Name that with --tenant.")


def _other_tenants(memory: Memory) -> str:
    """Name the other tenants that have a user with this id, where the backend will tell."""
    try:
        found = Admin(memory.backend).user_page(user_id=memory.scope.user_id, limit=10).users
    except (Unsupported, NotAuthorized):  # a user's token is for one tenant anyway
        return ""
    tenants = {each.tenant_id for each in found} - {memory.scope.tenant_id}
    return ", ".join(sorted(f"tenant {name!r}" if name else "no tenant" for name in tenants))

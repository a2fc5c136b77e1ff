"""The commands that cover many users: `users`, `expire` and `erase-tenant`."""

import sys
from datetime import UTC, datetime, timedelta

import click

from integrations_common import Admin
from memwell.cli import progress
from memwell.cli.options import Target, age, backend_option, json_option, tenant_option, yes_option
from memwell.cli.output import counted, day, print_json, print_table, printable, remark, say


def _admin(backend: str | None) -> Admin:
    return Admin(Target(None, None, backend).existing_url())


@click.command("users")
@tenant_option
@backend_option
@json_option
def users(tenant: str | None, backend: str | None, as_json: bool) -> None:
    """List one tenant's users, or all users."""
    found = sorted(_admin(backend).users(tenant), key=lambda u: (u.tenant_id or "", u.user_id))
    if as_json:
        print_json(found)
    elif not found:
        remark(f"Tenant {tenant!r} has no users." if tenant else "There are no users.")
    else:
        print_table(
            ("Last write", "Turns", "Facts", "Tenant", "User"),
            ((day(u.last_active), u.turns, u.facts, u.tenant_id or "", u.user_id) for u in found),
        )


@click.command("expire")
@click.option("--older-than", type=age, required=True, help="Such as 90d, 12w or 48h.")
@yes_option
@tenant_option
@backend_option
@json_option
def expire(
    older_than: timedelta, yes: bool, tenant: str | None, backend: str | None, as_json: bool
) -> None:
    """Delete old turns and notes with all that came of them, except pinned facts.

    It covers every user, or one tenant's. It asks first only at a terminal.
    """
    admin, before = _admin(backend), datetime.now(UTC) - older_than
    whose = f"tenant {tenant!r}" if tenant else "all users"
    what = f"from before {before:%Y-%m-%d %H:%M} UTC, of {whose}"
    if not yes and sys.stdin.isatty():
        click.confirm(printable(f"Delete all {what}?"), abort=True, err=True)
    with progress.bar("Deleting"):
        deleted = admin.expire(before, tenant)
    if as_json:
        print_json({"deleted": deleted, "before": before})
    else:
        say(f"Deleted {counted(deleted, 'turn')} {what}.")


@click.command("erase-tenant")
@click.argument("tenant")
@yes_option
@backend_option
@json_option
def erase_tenant(tenant: str, yes: bool, backend: str | None, as_json: bool) -> None:
    """Delete all that is kept or queued for each of TENANT's users. There is no undo."""
    admin = _admin(backend)
    if not yes:
        question = f"Delete all memory of tenant {tenant!r} from {admin.backend.name}?"
        click.confirm(printable(question), abort=True, err=True)
    with progress.bar("Erasing"):
        erased = admin.erase_tenant(tenant)
    if as_json:
        print_json({"erased": erased})
    elif erased:
        say(f"Erased {counted(erased, 'user')} of tenant {tenant!r}.")
    else:
        say(f"Nothing was stored for tenant {tenant!r}.")

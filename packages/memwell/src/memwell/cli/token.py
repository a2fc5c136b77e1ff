"""`memwell token`."""

import click

from integrations_common import ConfigurationError
from integrations_common.contract.types import Scope
from memwell.cli.options import Target, backend_option, json_option
from memwell.cli.output import day, print_json, print_table, remark
from memwell.connect import database
from memwell.store import tokens
from memwell.store.database import Database


def database_url(backend: str | None, *, create: bool = True) -> str:
    """Return the URL of the database that a server and its tokens share."""
    target = Target(None, None, backend)
    if not target.url.lower().startswith(("sqlite://", "postgres://", "postgresql://")):
        raise ConfigurationError(
            "This command works on the server's own database. Pass --backend with a sqlite:/// "
            "or postgresql:// URL."
        )
    return target.url if create else target.existing_url()


def _open(backend: str | None, *, create: bool) -> Database:
    """Open the database alone, until the command ends. An engine would load the model too."""
    db = database(database_url(backend, create=create))
    click.get_current_context().call_on_close(db.close)
    return db


@click.group("token")
def command() -> None:
    """Manage the server's access tokens."""


@command.command("create")
@click.option("--user", "-u", metavar="ID", help="The one user whose memory it opens.")
@click.option("--tenant", metavar="ID", help="That user's tenant, if any.")
@click.option("--service", is_flag=True, help="Open every user's memory, for your own back end.")
@click.option(
    "--shared", multiple=True, metavar="ID", help="A shared memory that it may read. Repeatable."
)
@click.option("--label", help="A note for `memwell token list`.")
@backend_option
def create(
    user: str | None,
    tenant: str | None,
    service: bool,
    shared: tuple[str, ...],
    label: str | None,
    backend: str | None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    if service == (user is not None) or (service and tenant is not None):
        raise click.UsageError("Pass either --user (and perhaps --tenant), or --service.")
    if service and shared:
        raise click.UsageError("A service token may read every memory, so it takes no --shared.")
    scope = None if user is None else Scope(user, tenant)
    click.echo(tokens.create(_open(backend, create=True), scope, label, shared))


@command.command("list")
@backend_option
@json_option
def list_(backend: str | None, as_json: bool) -> None:
    """List the tokens, by id."""
    found = tokens.listed(_open(backend, create=False))
    if as_json:
        print_json(found)
        return
    print_table(
        ("ID", "Created", "Revoked", "For", "Label"),
        [(t.id, day(t.created_at), day(t.revoked_at), _holder(t), t.label or "") for t in found],
    )


@command.command("revoke")
@click.argument("id")
@backend_option
def revoke(id: str, backend: str | None) -> None:
    """End a token at once, on every server. ID is from `list`, or is the token itself."""
    if not tokens.revoke(_open(backend, create=False), id):
        raise click.ClickException("There is no such token. `memwell token list` shows the ids.")
    remark("Revoked.")


def _holder(token: tokens.Token) -> str:
    if token.scope is None:
        return "any user"
    tenant = token.scope.tenant_id
    reads = f", reading {', '.join(map(repr, token.shared))}" if token.shared else ""
    return repr(token.scope.user_id) + (f" of {tenant!r}" if tenant else "") + reads

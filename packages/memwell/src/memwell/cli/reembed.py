"""`memwell reembed`."""

from dataclasses import replace

import click

from integrations_common.contract.types import Scope
from memwell.cli import progress
from memwell.cli.options import Target, json_option, target_options
from memwell.cli.output import counted, print_json, remark, say
from memwell.connect import connect
from memwell.engine.retention import each_user


@click.command("reembed")
@target_options
@json_option
def command(target: Target, as_json: bool) -> None:
    """Make vectors anew with the embedder that is set now: everyone's, unless a user is named.

    Run it on the store itself, with the application's MEMWELL_EMBEDDER_* variables.
    """
    if not target.url.lower().startswith(("sqlite:", "postgres")):
        raise click.UsageError("Name the SQLite file or the Postgres database with --backend.")
    engine = connect(target.existing_url())
    named = None if target.user is None else [Scope(target.user, target.tenant)]
    changed = [s for s in named or each_user(engine.db, target.tenant) if engine.reembed(s)]
    waiting = sum(
        progress.finish(replace(target, user=scope.user_id, tenant=scope.tenant_id).open())
        for scope in changed
    )
    if as_json:
        print_json({"users": len(changed), "waiting": waiting})
    else:
        say(f"Moved {counted(len(changed), 'user')} to this embedder.")
    if waiting:
        remark(f"Waiting for a model: {counted(waiting, 'turn')}. See `memwell doctor`.")
        raise click.exceptions.Exit(1)

"""`memwell flush`."""

import time
from dataclasses import replace

import click

from integrations_common import MemwellError, connect
from integrations_common.contract.types import Scope
from integrations_common.engine_support import backlogs, seconds_until
from memwell.cli import progress
from memwell.cli.options import DEFAULT_USER, Target, json_option, target_options
from memwell.cli.output import counted, print_json, remark, say
from memwell.settings import sqlite_path


@click.command("flush")
@click.option("--retry-refused", is_flag=True, help="Also send what the backend refused before.")
@click.option(
    "--timeout", type=click.FloatRange(0, 86400), metavar="SECONDS", help="Give up after this long."
)
@target_options
@json_option
def command(retry_refused: bool, timeout: float | None, target: Target, as_json: bool) -> None:
    """Finish background work and deliver queued writes: everyone's, unless a user is named."""
    deadline = time.monotonic() + (timeout or 0)
    scopes = (
        _waiting(target, retry_refused)
        if target.user is None
        else [Scope(target.user, target.tenant)]
    )
    done, problems = [], []
    for scope in scopes:
        one = replace(target, user=scope.user_id, tenant=scope.tenant_id)
        left = None if timeout is None else seconds_until(deadline)
        try:
            waiting = progress.finish(one.open(), left, retry_refused=retry_refused)
        except MemwellError as error:  # one user's trouble does not hold up the next
            problems.append(f"Not finished for {one.who}: {error}")
            continue
        if waiting:
            turns = counted(waiting, "turn")
            problems.append(f"Waiting for a model: {turns} of {one.who}. See `memwell doctor`.")
        else:
            done.append(scope)
    if not scopes and sqlite_path(target.url):
        replace(target, user=DEFAULT_USER).open().flush(timeout)  # clears deleted text, if any
    if as_json:
        print_json({"flushed": done, "problems": problems})
    elif not problems:
        say(f"Flushed {counted(len(done), 'user')}." if done else "Nothing was waiting.")
    for problem in problems:
        remark(problem)
    if problems:
        raise click.exceptions.Exit(1)


def _waiting(target: Target, refused_too: bool) -> list[Scope]:
    backend = connect(target.existing_url())
    queued = [
        backlog.scope
        for backlog in backlogs(backend.outbox_file())
        if backlog.destination == backend.destination and (refused_too or not backlog.refusal)
    ]
    everyone = dict.fromkeys(queued + backend.waiting())
    return [scope for scope in everyone if target.tenant in (None, scope.tenant_id)]

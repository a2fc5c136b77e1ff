"""`memwell doctor`."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import click

from integrations_common import Backend, Memory, MemwellError, connect
from integrations_common.contract.defaults import default_outbox
from integrations_common.contract.types import Scope
from integrations_common.engine_support import backlogs
from memwell import incidents
from memwell.cli import progress
from memwell.cli.options import Target, backend_option, json_option
from memwell.cli.output import counted, day, print_json, print_table, say

_USERS_TRIED, _SECONDS_A_USER = 5, 3.0


@click.command("doctor")
@backend_option
@json_option
def command(backend: str | None, as_json: bool) -> None:
    """Try the store, the models and the queues, and show hooks' faults. A problem exits with 1."""
    status: dict[str, Any] = {"version": version("memwell")}
    queued: list[dict[str, Any]] = []
    problems: list[str] = []
    with progress.bar("Checking"):
        try:
            store = connect(Target(None, None, backend).existing_url())
            status["location"] = store.name
            # First, since the outbox matters most when the service is down.
            queued = _queued(store)
            problems += _stuck_deliveries(store)
            status |= store.status()
        except MemwellError as error:
            problems.append(str(error))
    problems += [*status.pop("problems", []), *filter(None, map(_problem, queued))]
    for incident in incidents.listed():
        told = f"{incident.step}, failed at {incident.at}: {incident.cause}"
        if incident.passed:
            status.setdefault("earlier_faults", []).append(told)
        else:
            problems.append(told)
    if as_json:
        print_json(status | {"outbox": queued, "problems": problems})
    else:
        _print(status, queued, problems)
    if problems:
        raise click.exceptions.Exit(1)


def _stuck_deliveries(store: Backend) -> list[str]:
    """Give the waiting turns a try, since a count alone cannot tell stuck from busy."""

    def waiting() -> dict[Scope, int]:
        ours = (b for b in backlogs(store.outbox_file()) if b.destination == store.destination)
        return {backlog.scope: backlog.turns for backlog in ours if not backlog.refusal}

    stuck = []
    for scope, turns in list(waiting().items())[:_USERS_TRIED]:
        cause = "They wait for the model."
        try:
            Memory(scope.user_id, store, tenant_id=scope.tenant_id).flush(_SECONDS_A_USER)
        except MemwellError as error:
            cause = str(error)
        if waiting().get(scope, 0) >= turns:
            who = Target(scope.user_id, scope.tenant_id, None).who
            stuck.append(f"Stuck in the outbox: {counted(turns, 'turn')} of {who}. {cause}")
    return stuck


def _queued(store: Backend) -> list[dict[str, Any]]:
    found = []
    for path in dict.fromkeys([store.outbox_file(), default_outbox()]):
        for backlog in backlogs(path):
            ours = path == store.outbox_file() and backlog.destination == store.destination
            found.append(
                {
                    "state": "refused" if backlog.refusal else "waiting" if ours else "stranded",
                    "service": backlog.service,
                    "user_id": backlog.scope.user_id,
                    "tenant_id": backlog.scope.tenant_id,
                    "turns": backlog.turns,
                    "oldest": datetime.fromtimestamp(backlog.oldest, UTC),
                    "refusal": backlog.refusal,
                }
            )
    return found


def _problem(row: dict[str, Any]) -> str | None:
    turns = f"{counted(row['turns'], 'turn')} of {_who(row)}"
    if row["state"] == "refused":
        return (
            f"{row['service']} refused {turns} ({row['refusal']}). Remove the cause, then run "
            "`memwell flush --retry-refused` with that backend."
        )
    if row["state"] == "stranded":
        return (
            f"Queued for another backend or account, {row['service']}: {turns}. Run "
            "`memwell flush` with the URL and the key that they were written under."
        )
    return None


def _who(row: dict[str, Any]) -> str:
    return Target(row["user_id"], row["tenant_id"], None).who


def _print(status: dict[str, Any], queued: list[dict[str, Any]], problems: list[str]) -> None:
    earlier = status.pop("earlier_faults", [])
    rows = [
        (name.replace("_", " "), value if isinstance(value, str) else json.dumps(value))
        for name, value in status.items()
    ]
    waiting = counted(sum(row["turns"] for row in queued), "turn") if queued else "empty"
    print_table(["Check", "Result"], [*rows, ("outbox", waiting)])
    if queued:
        say("")
        print_table(
            ["Outbox", "Turns", "Oldest", "For"],
            (
                (row["state"], row["turns"], day(row["oldest"]), f"{_who(row)} at {row['service']}")
                for row in queued
            ),
        )
    say("")
    for fault in earlier:
        say(f"Earlier, and working since: {fault}")
    say("\n".join(f"Problem: {problem}" for problem in problems) or "No problems found.")

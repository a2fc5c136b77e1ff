"""`memwell doctor`."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import click

from integrations_common import Backend, MemwellError, connect
from integrations_common.contract.defaults import data_folder
from integrations_common.engine_support import backlogs
from memwell.cli import progress
from memwell.cli.options import Target, backend_option, json_option
from memwell.cli.output import counted, day, print_json, print_table, say


@click.command("doctor")
@backend_option
@json_option
def command(backend: str | None, as_json: bool) -> None:
    """Check the store, the model and the outbox. The exit status is 1 if there is a problem."""
    status: dict[str, Any] = {"version": version("memwell")}
    queued: list[dict[str, Any]] = []
    problems: list[str] = []
    with progress.bar("Checking"):
        try:
            store = connect(Target(None, None, backend).existing_url())
            status["location"] = store.name
            queued = _queued(store)  # first, since it matters most when the service is down
            status |= store.status()
        except MemwellError as error:
            problems.append(str(error))
    problems += [*status.pop("problems", []), *filter(None, map(_problem, queued))]
    if as_json:
        print_json(status | {"outbox": queued, "problems": problems})
    else:
        _print(status, queued, problems)
    if problems:
        raise click.exceptions.Exit(1)


def _queued(store: Backend) -> list[dict[str, Any]]:
    found = []
    for path in dict.fromkeys([store.outbox_file(), data_folder() / "outbox.db"]):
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
    say("\n".join(f"Problem: {problem}" for problem in problems) or "No problems found.")

"""`memwell facts`."""

from typing import Any

import click

from integrations_common import Fact
from integrations_common.prompt.notes import voice
from memwell.cli import listing
from memwell.cli.filters import filter_options
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import day


@click.command("facts")
@click.option("--all", "-a", "everything", is_flag=True, help="Also list the superseded ones.")
@click.option("--withheld", is_flag=True, help="Also list the withheld and the demoted ones.")
@filter_options
@listing.ids_option
@namespace_options
@json_option
def command(
    everything: bool,
    withheld: bool,
    filters: dict[str, Any],
    ids: bool,
    target: Target,
    as_json: bool,
) -> None:
    """List the facts that hold now, oldest first."""
    memory = target.open()
    listing.note_backlog(memory)
    listing.show(
        memory.facts(include_superseded=everything, include_withheld=withheld, **filters),
        {"Since": lambda fact: day(fact.at), "From": voice, "Fact": described},
        nothing="No facts",
        target=target,
        as_json=as_json,
        ids=ids,
    )


def described(fact: Fact) -> str:
    marks = {
        f"superseded {day(fact.superseded_at)}": fact.superseded_at,
        fact.status: fact.status in ("withheld", "demoted"),
        "pinned": fact.pinned,
        f"expires {day(fact.expires_at)}": fact.expires_at,
        f"in {fact.namespace}": fact.namespace,
    }
    return fact.text + "".join(f" [{mark}]" for mark, applies in marks.items() if applies)

"""`memwell facts`."""

import click

from integrations_common import Fact
from integrations_common.prompt.notes import voice
from memwell.cli import listing
from memwell.cli.options import Target, json_option, target_options
from memwell.cli.output import day


@click.command("facts")
@click.option("--all", "-a", "everything", is_flag=True, help="Also list the superseded ones.")
@listing.ids_option
@target_options
@json_option
def command(everything: bool, ids: bool, target: Target, as_json: bool) -> None:
    """List the facts that hold now, oldest first."""
    memory = target.open()
    listing.note_backlog(memory)
    listing.show(
        memory.facts(include_superseded=everything),
        {"Since": lambda fact: day(fact.at), "From": voice, "Fact": _described},
        nothing="No facts",
        target=target,
        as_json=as_json,
        ids=ids,
    )


def _described(fact: Fact) -> str:
    return fact.text + (f" [superseded {day(fact.superseded_at)}]" if fact.superseded_at else "")

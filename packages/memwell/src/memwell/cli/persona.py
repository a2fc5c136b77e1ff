"""`memwell persona`."""

import click

from memwell.cli import listing
from memwell.cli.options import Target, json_option, namespace_options


@click.command("persona")
@listing.ids_option
@namespace_options
@json_option
def command(ids: bool, target: Target, as_json: bool) -> None:
    """Show the short standing profile, most important first."""
    memory = target.open()
    listing.note_backlog(memory)
    listing.show(
        memory.persona().facts,
        {"Kind": lambda fact: fact.category or "", "Fact": lambda fact: fact.text},
        nothing="No profile",
        target=target,
        as_json=as_json,
        ids=ids,
    )

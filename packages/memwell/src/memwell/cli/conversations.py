"""`memwell conversations`."""

import click

from memwell.cli import listing
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import day


@click.command("conversations")
@namespace_options
@json_option
def command(target: Target, as_json: bool) -> None:
    """List the conversations, oldest first."""
    listing.show(
        target.open().conversations(),
        {
            "Start": lambda each: day(each.start),
            "End": lambda each: day(each.end),
            "Turns": lambda each: each.turns,
            "Conversation": lambda each: (
                each.id + (f" [in {each.namespace}]" if each.namespace else "")
            ),
        },
        nothing="No conversations",
        target=target,
        as_json=as_json,
    )

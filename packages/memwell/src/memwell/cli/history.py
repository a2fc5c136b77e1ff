"""`memwell history`."""

import click

from integrations_common.prompt.notes import voice
from memwell.cli import listing
from memwell.cli.options import Target, json_option, namespace_options


@click.command("history")
@click.argument("conversation", default="default")
@listing.ids_option
@namespace_options
@json_option
def command(conversation: str, ids: bool, target: Target, as_json: bool) -> None:
    """Show CONVERSATION's turns in order. `memwell conversations` lists the ids."""
    listing.show(
        target.open().history(conversation),
        {
            "Time (UTC)": lambda turn: f"{turn.at:%Y-%m-%d %H:%M}" if turn.at else "",
            "From": voice,
            "Text": lambda turn: turn.text,
        },
        nothing=f"No turns in conversation {conversation!r}",
        target=target,
        as_json=as_json,
        ids=ids,
    )

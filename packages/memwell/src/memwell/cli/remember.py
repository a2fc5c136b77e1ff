"""`memwell remember`."""

from typing import Any

import click

from memwell.cli import progress
from memwell.cli.filters import json_object
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import print_json, say


@click.command("remember")
@click.argument("text", nargs=-1, required=True)
@click.option("--speaker", metavar="NAME", help="The agent whose finding it is, if not the user's.")
@click.option(
    "--metadata", type=json_object, metavar="JSON", help="A JSON object, which `--where` can match."
)
@click.option("--expires-at", metavar="TIME", help="When it is to be forgotten, in ISO 8601.")
@namespace_options
@json_option
def command(
    text: tuple[str, ...],
    speaker: str | None,
    metadata: dict[str, Any] | None,
    expires_at: str | None,
    target: Target,
    as_json: bool,
) -> None:
    """Store TEXT as a fact."""
    memory = target.open(create=True)
    fact = memory.remember(" ".join(text), speaker, metadata=metadata, expires_at=expires_at)
    if as_json:
        print_json(fact)
    else:
        say(f"Remembered for {target.who}, with id {fact.id}: {fact.text}")
    progress.finish(memory)  # so that it has superseded older facts by the next command

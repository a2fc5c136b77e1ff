"""`memwell remember`."""

import click

from memwell.cli import progress
from memwell.cli.options import Target, json_option, target_options
from memwell.cli.output import print_json, say


@click.command("remember")
@click.argument("text", nargs=-1, required=True)
@click.option("--speaker", metavar="NAME", help="The agent whose finding it is, if not the user's.")
@target_options
@json_option
def command(text: tuple[str, ...], speaker: str | None, target: Target, as_json: bool) -> None:
    """Store TEXT as a fact."""
    memory = target.open(create=True)
    fact = memory.remember(" ".join(text), speaker)
    if as_json:
        print_json(fact)
    else:
        say(f"Remembered for {target.who}, with id {fact.id}: {fact.text}")
    progress.finish(memory)  # so that it has superseded older facts by the next command

"""`memwell forget-conversation`."""

import click

from memwell.cli import progress
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import print_json, say


@click.command("forget-conversation")
@click.argument("conversation")
@namespace_options
@json_option
def command(conversation: str, target: Target, as_json: bool) -> None:
    """Delete CONVERSATION's turns, and all that came of them."""
    memory = target.open()
    if not memory.forget_conversation(conversation):
        raise click.ClickException(f"There is no conversation {conversation!r} of {target.who}.")
    progress.finish(memory)  # clears the text out of the file's bytes
    if as_json:
        print_json({"forgotten": conversation})
    else:
        say(f"Forgot the conversation {conversation!r}.")

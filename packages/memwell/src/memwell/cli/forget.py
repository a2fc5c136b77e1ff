"""`memwell forget`."""

import click

from memwell.cli import progress
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import print_json, say


@click.command("forget")
@click.argument("ids", nargs=-1, required=True)
@click.option("--conversation", "-c", metavar="ID", help="Which one, if two use the same turn id.")
@namespace_options
@json_option
def command(ids: tuple[str, ...], conversation: str | None, target: Target, as_json: bool) -> None:
    """Delete facts or turns, and all that came of them.

    `recall`, `facts` and `history` show the IDS when given --ids.
    """
    memory = target.open()
    found = {id: memory.forget(id, conversation) for id in dict.fromkeys(ids)}
    forgotten = [id for id in found if found[id]]
    unknown = [id for id in found if not found[id]]
    if forgotten:
        progress.finish(memory)  # clears the text out of the file's bytes
    if as_json:
        print_json({"forgotten": forgotten, "unknown": unknown})
    elif forgotten:
        say(f"Forgot {', '.join(forgotten)}.")
    if unknown:
        raise click.ClickException(
            f"No fact or turn of {target.who} has the id {', '.join(map(repr, unknown))}."
        )

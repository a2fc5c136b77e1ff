"""`memwell scenes`."""

import click

from memwell.cli import listing
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import day


@click.command("scenes")
@namespace_options
@json_option
def command(target: Target, as_json: bool) -> None:
    """List the topics that facts and turns fall into, the most recent first."""
    memory = target.open()
    listing.note_backlog(memory)
    listing.show(
        memory.scenes(),
        {
            "Start": lambda scene: day(scene.start),
            "End": lambda scene: day(scene.end),
            "Turns": lambda scene: len(scene.turns),
            "Facts": lambda scene: len(scene.facts),
            "Topic": lambda scene: scene.title,
        },
        nothing="No scenes",
        target=target,
        as_json=as_json,
    )

"""`memwell recall`."""

from datetime import datetime

import click

from integrations_common import Hit
from integrations_common.prompt.notes import voice
from memwell.cli import listing, progress
from memwell.cli.options import Target, json_option, target_options
from memwell.cli.output import day


@click.command("recall")
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit", "-n", type=click.IntRange(1), default=10, show_default=True, help="The most to show."
)
@click.option(
    "--now",
    type=datetime.fromisoformat,
    metavar="TIME",
    help="When the question is asked, in ISO 8601. 'Yesterday' counts from it. Default: now.",
)
@listing.ids_option
@target_options
@json_option
def command(
    query: tuple[str, ...],
    limit: int,
    now: datetime | None,
    ids: bool,
    target: Target,
    as_json: bool,
) -> None:
    """Show the memories that bear on QUERY, best first."""
    memory = target.open()
    with progress.bar("Recalling"):
        hits = memory.search(" ".join(query), limit, now=now)
    listing.show(
        hits,
        {
            "Score": lambda hit: f"{hit.score:.2f}",
            "Date": lambda hit: day(hit.at),
            "From": voice,
            "Text": described,
        },
        nothing="Nothing bears on that",
        target=target,
        as_json=as_json,
        ids=ids,
    )


def described(hit: Hit) -> str:
    """Return a hit's text, with a note on any part of it that no longer holds."""
    notes = [
        f" [outdated since {day(old.since)}{f': {old.now.text}' if old.now else ''}]"
        for old in hit.outdated
    ]
    return hit.text + "".join(notes)

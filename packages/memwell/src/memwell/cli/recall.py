"""`memwell recall`."""

from datetime import datetime
from typing import Any

import click

from integrations_common import Hit
from integrations_common.prompt.notes import voice
from memwell.cli import listing, progress
from memwell.cli.filters import filter_options, now_option, shared_option
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import day


@click.command("recall")
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit", "-n", type=click.IntRange(1), default=10, show_default=True, help="The most to show."
)
@now_option
@filter_options
@shared_option
@listing.ids_option
@namespace_options
@json_option
def command(
    query: tuple[str, ...],
    limit: int,
    now: datetime | None,
    filters: dict[str, Any],
    shared: tuple[str, ...],
    ids: bool,
    target: Target,
    as_json: bool,
) -> None:
    """Show the memories that bear on QUERY, best first."""
    memory = target.open(shared=shared)
    with progress.bar("Recalling"):
        hits = memory.search(" ".join(query), limit, now=now, **filters)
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

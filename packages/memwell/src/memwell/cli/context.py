"""`memwell context`."""

from datetime import datetime
from typing import Any

import click

from integrations_common.contract.defaults import CONTEXT_TOKENS
from memwell.cli import listing, progress
from memwell.cli.filters import filter_options, now_option, shared_option
from memwell.cli.options import Target, json_option, namespace_options
from memwell.cli.output import print_json, say


@click.command("context")
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--budget",
    type=click.IntRange(1),
    default=CONTEXT_TOKENS,
    show_default=True,
    help="The most tokens.",
)
@now_option
@filter_options
@shared_option
@namespace_options
@json_option
def command(
    query: tuple[str, ...],
    budget: int,
    now: datetime | None,
    filters: dict[str, Any],
    shared: tuple[str, ...],
    target: Target,
    as_json: bool,
) -> None:
    """Print the block that an agent's prompt would get for QUERY."""
    memory, asked = target.open(shared=shared), " ".join(query)
    with progress.bar("Recalling"):
        if not (block := memory.context(asked, budget, now=now, **filters)):
            memory.search(asked, 1)  # an outage also gives an empty block, but makes this raise
    if as_json:
        print_json({"context": block})
    elif block:
        say(block)
    else:
        listing.say_nothing("The block is empty", target)

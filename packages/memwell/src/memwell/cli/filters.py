"""The options that narrow or widen a read: `--where`, `--since`, `--until`, `--shared`, `--now`."""

import functools
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

import click


def json_object(text: str) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise click.BadParameter("""Give a JSON object, as in '{"product": "billing"}'.""")
    return found


shared_option = click.option(
    "--shared",
    multiple=True,
    metavar="ID",
    help="Another user of the tenant, such as a handbook, whose memory is read too. Repeatable.",
)
now_option = click.option(
    "--now",
    type=datetime.fromisoformat,
    metavar="TIME",
    help="When the question is asked, in ISO 8601. 'Yesterday' counts from it. Default: now.",
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--where`, `--since` and `--until`, and pass them on as the dict `filters`."""

    @click.option(
        "--where",
        type=json_object,
        metavar="JSON",
        help="""Match metadata: '{"tier": {"gte": 2}}'.""",
    )
    @click.option("--since", metavar="TIME", help="From this day or time on, in ISO 8601.")
    @click.option("--until", metavar="TIME", help="Up to and including this day or time.")
    @functools.wraps(command)
    def with_filters(**given: Any) -> None:
        filters = {name: given.pop(name) for name in ("where", "since", "until")}
        command(filters=filters, **given)

    return with_filters

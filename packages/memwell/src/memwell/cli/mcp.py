"""`memwell mcp`."""

import logging

import click

from integrations_common import Memory
from memwell.cli.extras import needs_extra
from memwell.cli.filters import shared_option
from memwell.cli.options import Target, namespace_options


@click.command("mcp")
@namespace_options
@shared_option
@click.option("--verbose", "-v", is_flag=True, help="Log each message, on stderr.")
def command(target: Target, shared: tuple[str, ...], verbose: bool) -> None:
    """Serve one user's memory to an MCP client, over stdin and stdout."""
    with needs_extra("mcp"):
        from memwell.mcp.server import SEARCH_SECONDS, create_server

    # Before the SDK's own set-up, which then leaves logging alone.
    logging.basicConfig(level=logging.DEBUG if verbose else logging.WARNING)
    memory = Memory(
        target.user_id,
        target.url,
        tenant_id=target.tenant,
        namespace=target.namespace,
        shared=shared,
        on_error="raise",
        recall_timeout=SEARCH_SECONDS,
    )
    create_server(memory).run("stdio")

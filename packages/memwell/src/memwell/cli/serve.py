"""`memwell serve`."""

import logging

import click

from memwell.cli.extras import needs_extra
from memwell.cli.options import backend_option
from memwell.cli.output import remark
from memwell.cli.token import database_url
from memwell.connect import connect
from memwell.store import tokens


@click.command("serve")
@backend_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    "-p",
    type=click.IntRange(0, 65535),
    default=8420,
    show_default=True,
    help="The port; 0 takes a free one.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="A host name to answer to besides loopback's, such as a proxy's. Repeatable.",
)
@click.option("--no-redact", is_flag=True, help="Store keys and passwords as clients send them.")
@click.option("--access-log", is_flag=True, help="Log each request.")
def command(
    backend: str | None,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    no_redact: bool,
    access_log: bool,
) -> None:
    """Serve memory over HTTP: the API, TDAM's gateway routes and the inspector.

    Each request for memories needs a token from `memwell token create`.
    """
    if not host.strip():  # an unset shell variable would otherwise mean every address
        raise click.UsageError("--host is blank. Give an address, or 0.0.0.0 for all of them.")
    if any("/" in name or "*" in name for name in allow_host):
        raise click.UsageError("--allow-host takes a name alone, such as memory.example.com.")
    with needs_extra("server"):
        from memwell.server.run import serve

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    engine = connect(database_url(backend))
    click.get_current_context().call_on_close(engine.close)
    usable = any(token.revoked_at is None for token in tokens.listed(engine.db))

    def announce(url: str) -> None:
        remark(f"Serving {engine.name} at {url}")
        if not usable:
            remark("It has no token yet. Make one with: memwell token create --user NAME")

    serve(
        engine,
        host,
        port,
        allowed_hosts=allow_host,
        redact=not no_redact,
        access_log=access_log,
        announce=announce,
    )

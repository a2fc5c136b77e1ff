"""`memwell serve`."""

import re
from contextlib import closing, suppress
from datetime import timedelta

import click

from integrations_common.contract.errors import BackendUnavailable
from memwell.cli.extras import needs_extra
from memwell.cli.options import age, backend_option
from memwell.cli.output import remark
from memwell.cli.token import database_url
from memwell.connect import database
from memwell.store import tokens

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*?#@\s]+")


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
@click.option(
    "--allow-origin",
    multiple=True,
    metavar="ORIGIN",
    help="Let pages at this origin, such as https://app.example.com, call the API. Repeatable.",
)
@click.option(
    "--workers",
    "-w",
    type=click.IntRange(1, 256),
    default=1,
    show_default=True,
    help="The number of processes. Use up to one for each core.",
)
@click.option(
    "--expire-older-than",
    type=age,
    envvar="MEMWELL_EXPIRE_OLDER_THAN",
    help="Every hour, delete turns that are older than this, such as 90d. Pinned facts stay.",
)
@click.option("--no-redact", is_flag=True, help="Store keys and passwords as clients send them.")
@click.option("--access-log", is_flag=True, help="Log each request.")
def command(
    backend: str | None,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
    workers: int,
    expire_older_than: timedelta | None,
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
    # As a browser writes them: in lower case, with no slash at the end and no default port.
    origins = [
        re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin.lower().removesuffix("/"))
        for origin in allow_origin
    ]
    if not all(map(_ORIGIN.fullmatch, origins)):
        raise click.UsageError(
            "--allow-origin takes a scheme and a host, such as https://app.example.com."
        )
    with needs_extra("server"):
        import fastapi  # noqa: F401 - only the workers use it, but its lack is explained here

        from memwell.server.run import Options, serve, start_logging

    start_logging()
    url, has_tokens = database_url(backend), True
    # Opened here first, so that a mistake is told once, and a migration runs before any worker.
    with closing(database(url)) as db, suppress(BackendUnavailable):
        has_tokens = any(token.revoked_at is None for token in tokens.listed(db))

    def announce(address: str) -> None:
        remark(f"Serving {db.name} at {address}")
        if expire_older_than:
            remark(
                f"Turns are deleted once they are {expire_older_than / timedelta(1):g} days old."
            )
        if not has_tokens:
            remark("It has no token yet. Make one with: memwell token create --user NAME")

    options = Options(
        url, host, port, workers, allow_host, origins, not no_redact, access_log, expire_older_than
    )
    serve(options, announce)

"""Listening, and stopping cleanly."""

import ipaddress
import signal
import socket
from collections.abc import Callable, Sequence

import uvicorn

from integrations_common.contract.errors import ConfigurationError
from memwell.engine.backend import Engine
from memwell.server.app import LOCAL_NAMES, create_app
from memwell.server.guard import name_in

_GRACE_SECONDS = 10
_KEEP_ALIVE_SECONDS = 75  # longer than clients' and proxies', so that they close first


def serve(
    engine: Engine,
    host: str,
    port: int,
    *,
    allowed_hosts: Sequence[str],
    redact: bool,
    access_log: bool,
    announce: Callable[[str], None],
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests under way."""
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        hosts = None
        if allowed_hosts or ipaddress.ip_address(address).is_loopback:
            hosts = {*LOCAL_NAMES, *filter(None, map(name_in, (host, *allowed_hosts)))}
        config = uvicorn.Config(
            create_app(engine, hosts=hosts, redact=redact),
            log_config=None,
            access_log=access_log,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        # uvicorn raises the signal again when it is done, which would skip our own closing.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        announce(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port."
        ) from None
    # Connections inherit it. Without it, a reply's second packet can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

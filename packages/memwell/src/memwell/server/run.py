"""Listening, and stopping cleanly."""

import ipaddress
import logging
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import uvicorn

from integrations_common.contract.errors import ConfigurationError
from memwell.connect import connect
from memwell.server.retention import expiring
from memwell.server.workers import supervise

_GRACE_SECONDS = 10
_CLOSING_SECONDS = 10  # for a worker to close its store, after the requests have finished
_KEEP_ALIVE_SECONDS = 75  # longer than clients' and proxies', so that they close first
# A recall lets go of the interpreter at each query and each call of numpy. Beside a thread that
# computes, it gets the interpreter back only after this long. Python's default is 0.005.
_SWITCH_SECONDS = 0.001


@dataclass(frozen=True, slots=True)
class Options:
    url: str
    host: str
    port: int
    workers: int = 1
    allowed_hosts: Sequence[str] = ()
    allowed_origins: Sequence[str] = ()
    redact: bool = True
    access_log: bool = False
    expire_older_than: timedelta | None = None


def serve(options: Options, announce: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests under way."""
    with _listen(options.host, options.port) as listener:
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        work, on_ready = partial(_work, options, listener), partial(announce, url)
        if options.workers == 1:
            work(on_ready)
        else:
            supervise(work, options.workers, on_ready, _GRACE_SECONDS + _CLOSING_SECONDS)


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)


def _work(options: Options, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    # Imported here, because a supervisor needs neither the app nor the engine.
    from memwell.server.app import LOCAL_NAMES, create_app
    from memwell.server.guard import name_in

    start_logging()
    sys.setswitchinterval(_SWITCH_SECONDS)
    hosts = None
    if options.allowed_hosts or ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        hosts = {*LOCAL_NAMES, *filter(None, map(name_in, (options.host, *options.allowed_hosts)))}
    with closing(connect(options.url)) as engine:
        app = create_app(
            engine, hosts=hosts, origins=options.allowed_origins, redact=options.redact
        )
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=options.access_log,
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
        on_ready()
        age = options.expire_older_than
        with expiring(engine, age) if age else nullcontext():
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

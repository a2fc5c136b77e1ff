"""What the package `memwell` uses of this package's private folders. No other package may."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from integrations_common._input import validation
from integrations_common._input.redaction import redact
from integrations_common._input.validation import admit_entry, storable
from integrations_common._outbox.queue import Outbox, backlogs
from integrations_common._runtime import deadlines, faults, tracing
from integrations_common._runtime.backoff import Backoff
from integrations_common._runtime.breaker import Breaker, CircuitOpen
from integrations_common._runtime.deadlines import seconds_until
from integrations_common._runtime.faults import OnceLog, describe
from integrations_common._runtime.fork import ForkAware, exiting, fork_guard
from integrations_common._runtime.singletons import shared
from integrations_common._runtime.sqlite import Migration, SqliteFile
from integrations_common._runtime.threads import Background, Pool, start_daemon
from integrations_common._runtime.twins import threaded

if TYPE_CHECKING:
    from integrations_common._runtime.http import REQUEST_SECONDS, JsonService
    from integrations_common._runtime.proxies import transport_for

__all__ = [
    "REQUEST_SECONDS",
    "Background",
    "Backoff",
    "Breaker",
    "CircuitOpen",
    "ForkAware",
    "JsonService",
    "Migration",
    "OnceLog",
    "Outbox",
    "Pool",
    "SqliteFile",
    "admit_entry",
    "backlogs",
    "deadlines",
    "describe",
    "exiting",
    "faults",
    "fork_guard",
    "redact",
    "seconds_until",
    "shared",
    "start_daemon",
    "storable",
    "threaded",
    "tracing",
    "transport_for",
    "validation",
]


def __getattr__(name: str) -> Any:
    """Import the HTTP client only when it is used: it takes longer than all the rest."""
    if name in ("REQUEST_SECONDS", "JsonService", "transport_for"):
        return getattr(import_module("integrations_common._runtime.http"), name)
    raise AttributeError(name)

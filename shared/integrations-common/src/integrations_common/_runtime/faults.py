"""Faults that must not break the agent: logged in production, raised in our tests."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from integrations_common._input.redaction import redact
from integrations_common.contract.errors import MemwellError
from integrations_common.prompt.block import escape

logger = logging.getLogger("memwell")

listeners: list[Callable[[Exception], None]] = []
"""Each listener is called with every fault that is logged and not raised, repeats included."""


def describe(error: BaseException) -> str:
    """Return an error as one line that is safe to log."""
    return escape(redact(f"{type(error).__name__}: {error}"))[:600]


def report(what: str, error: Exception, *, quietly: bool = False) -> None:
    for listener in listeners:
        listener(error)
    logger.log(logging.DEBUG if quietly else logging.WARNING, "%s: %s", what, describe(error))
    if not isinstance(error, MemwellError):
        logger.debug("Traceback of the fault above", exc_info=error)


@contextmanager
def guard(operation: str) -> Iterator[None]:
    """Log a fault in our own work and carry on. Never wrap the host's code in it."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the one place where any fault is swallowed
        report(f"{operation} failed", error)


class OnceLog:
    """Logs a cause once, and again only after a success or another cause."""

    def __init__(self) -> None:
        self._causes: dict[str, tuple[type, object]] = {}

    def failed(self, what: str, error: Exception) -> None:
        cause = (type(error), getattr(error, "status", None))
        report(what, error, quietly=self._causes.get(what) == cause)
        self._causes[what] = cause

    def succeeded(self, what: str) -> None:
        self._causes.pop(what, None)

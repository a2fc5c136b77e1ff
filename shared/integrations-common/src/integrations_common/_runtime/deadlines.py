"""The deadline of the call in progress, for any code that has to wait for a database.

A deadline limits waiting, and never work. A batch that takes a minute to store is stored, while a
write that cannot get the database's lock gives up at the deadline.
"""

import time
from contextvars import ContextVar

LONGEST_WAIT = 30.0
"""The seconds that one wait may take in a call that has no deadline of its own."""

queued: ContextVar[float] = ContextVar("memwell_queued", default=0.0)
"""The seconds that an awaited call spent waiting for a thread. They count against its deadline."""

_deadline: ContextVar[float | None] = ContextVar("memwell_deadline", default=None)


class WaitsEndAt:
    """Inside `with WaitsEndAt(deadline):`, waits give up at that time on the monotonic clock."""

    __slots__ = ("_deadline", "_token")

    def __init__(self, deadline: float | None) -> None:
        self._deadline = deadline

    def __enter__(self) -> None:
        self._token = _deadline.set(self._deadline)

    def __exit__(self, *_: object) -> None:
        _deadline.reset(self._token)


def after(seconds: float) -> float:
    """Return the deadline of a call that may take `seconds`, counted from when it was made."""
    return time.monotonic() + seconds - queued.get()


def seconds_until(deadline: float) -> float:
    """Return what is left of a deadline on the monotonic clock."""
    return max(0.0, deadline - time.monotonic())


def patience(at_least: float, without_deadline: float = LONGEST_WAIT) -> float:
    """Return the seconds that a wait which starts now may take.

    A call that has used up its deadline on work may still wait `at_least` seconds. Otherwise it
    would fail at the first brief lock of a healthy database.
    """
    deadline = _deadline.get()
    return without_deadline if deadline is None else max(deadline - time.monotonic(), at_least)

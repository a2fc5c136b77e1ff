"""Surviving a fork and an exit.

Neither may happen in the middle of a transaction or of native code. Such work runs inside `with
fork_guard:`, and a fork or an exit waits until no thread is inside.

That wait must be short. So a thread that waits for a lock or a frozen server either does so outside
the guard, or gives up when `holds_up_a_fork` returns True.
"""

import atexit
import os
import threading
import time
import weakref
from collections.abc import Callable

EXIT_DRAIN_SECONDS = 2.0
_FORK_PATIENCE_SECONDS = 0.5

exiting = threading.Event()
"""Set once background work should stop."""


class ForkAware:
    """Base class for objects with threads, locks or connections, which a fork must not inherit."""

    def __init__(self) -> None:
        self.renew()
        with fork_guard:
            _members.add(self)

    def renew(self) -> None:
        """Make this process's own state. Runs at construction, and again in a forked child."""

    def before_fork(self) -> None:
        """Let go of what must not be open across a fork."""

    def drain(self, deadline: float) -> None:
        """Use the time until `deadline` to finish queued work. Runs at exit."""

    def at_exit(self) -> None:
        """Let go of connections, once background work has stopped."""


class _Gate:
    """Admits any number of working threads, or else the one thread that is forking.

    Enter it before taking any other lock.
    """

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._depth: dict[int, int] = {}
        self._closer: int | None = None
        self._closed_at = 0.0

    def __enter__(self) -> None:
        me = threading.get_ident()
        with self._changed:
            while self._closer not in (None, me) and me not in self._depth:
                self._changed.wait()
            self._depth[me] = self._depth.get(me, 0) + 1

    def __exit__(self, *_: object) -> None:
        me = threading.get_ident()
        with self._changed:
            self._depth[me] -= 1
            if not self._depth[me]:
                del self._depth[me]
                if self._closer:
                    self._changed.notify_all()

    @property
    def is_inside(self) -> bool:
        return threading.get_ident() in self._depth

    def holds_up_a_fork(self) -> bool:
        """Say whether a fork or an exit has waited too long for this thread to leave."""
        overdue = time.monotonic() > self._closed_at + _FORK_PATIENCE_SECONDS
        return self._closer not in (None, threading.get_ident()) and self.is_inside and overdue

    def close(self, timeout: float | None = None) -> None:
        me = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: self._closer is None)
            self._closed_at, self._closer = time.monotonic(), me
            self._changed.wait_for(lambda: self._depth.keys() <= {me}, timeout)

    def open(self) -> None:
        with self._changed:
            self._closer = None
            self._changed.notify_all()


fork_guard = _Gate()
"""Enter this around a transaction, a native call or an import made on a background thread."""

_members: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def _each(act: Callable[[ForkAware], None]) -> None:
    for member in list(_members):
        act(member)


def _before_fork() -> None:
    fork_guard.close()
    _each(lambda member: member.before_fork())


def _in_child() -> None:
    fork_guard.renew()
    _each(lambda member: member.renew())


@atexit.register
def _at_exit() -> None:
    deadline = time.monotonic() + EXIT_DRAIN_SECONDS
    _each(lambda member: member.drain(deadline))
    exiting.set()
    # A daemon thread that returns from native code into a dying interpreter aborts the process.
    fork_guard.close(timeout=EXIT_DRAIN_SECONDS)
    fork_guard.open()
    _each(lambda member: member.at_exit())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=fork_guard.open, after_in_child=_in_child
    )

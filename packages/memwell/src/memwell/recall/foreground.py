"""Letting callers go first. Background work shares the interpreter's lock with them."""

import threading
import time

from integrations_common.engine_support import ForkAware

_GIVE_WAY_SECONDS = 0.004  # bounded, so that constant recalls cannot starve the worker
_QUIET_SECONDS = 0.02
_LONGEST_GATHER = 0.5


class Foreground(ForkAware):
    """`with foreground:` marks a recall in progress."""

    def renew(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._recalls = 0
        self._last_write = 0.0

    def __enter__(self) -> None:
        with self._changed:
            self._recalls += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._recalls -= 1
            if not self._recalls:
                self._changed.notify_all()

    def wrote(self) -> None:
        self._last_write = time.monotonic()

    def give_way(self) -> None:
        if self._recalls:
            with self._changed:
                self._changed.wait_for(lambda: not self._recalls, _GIVE_WAY_SECONDS)

    def let_writes_gather(self, hurry: threading.Event) -> None:
        """Wait for a lull in writes, unless someone is waiting for the work."""
        limit = time.monotonic() + _LONGEST_GATHER
        while (lull := min(self._last_write + _QUIET_SECONDS, limit) - time.monotonic()) > 0:
            if hurry.wait(lull):
                return

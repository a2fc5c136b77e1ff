"""Letting recalls and writes go before background work, which competes with them for the CPU."""

import threading
import time

from integrations_common.engine_support import ForkAware

_GIVE_WAY_SECONDS = 0.004  # bounded, so that constant recalls cannot starve the worker
_QUIET_SECONDS = 0.02
_LONGEST_GATHER = 0.5
_IDLE_AFTER_SECONDS = 0.05


class Foreground(ForkAware):
    """`with foreground:` marks a recall in progress."""

    def renew(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._recalls = 0
        self._last_write = self._last_recall = 0.0

    def __enter__(self) -> None:
        with self._changed:
            self._recalls += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._recalls -= 1
            self._last_recall = time.monotonic()
            if not self._recalls:
                self._changed.notify_all()

    @property
    def is_idle(self) -> bool:
        """No recall is in progress, and none ended a moment ago."""
        return not self._recalls and time.monotonic() > self._last_recall + _IDLE_AFTER_SECONDS

    def wrote(self) -> None:
        self._last_write = time.monotonic()

    def give_way(self) -> None:
        """Wait briefly for the recalls in progress to finish."""
        if self._recalls:
            with self._changed:
                self._changed.wait_for(lambda: not self._recalls, _GIVE_WAY_SECONDS)

    def let_writes_gather(self, hurry: threading.Event) -> None:
        """Wait for a pause in writes, so that one background run handles several writes.

        Setting `hurry` ends the wait.
        """
        limit = time.monotonic() + _LONGEST_GATHER
        while (lull := min(self._last_write + _QUIET_SECONDS, limit) - time.monotonic()) > 0:
            if hurry.wait(lull):
                return

"""Whose background work goes next, so that one user's backlog or failure delays no other."""

import itertools
import time
from collections import OrderedDict
from collections.abc import Iterable

from integrations_common.engine_support import Backoff

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
_POLL_SECONDS = 0.05  # another process's work can only be watched


class FairQueue:
    """Users with a few turns waiting go before those with a backlog, and each kind takes turns.

    Every fourth run goes to a backlog all the same, so that none starves. A user is in one place
    at a time: unsized, short, long, paused or running. The caller holds a lock around each call.
    """

    def __init__(self) -> None:
        self.unsized: dict[str, None] = {}
        """Users whose amount of work has not been counted yet. See `sized`."""
        self.running: dict[str, float] = {}
        """When each run in progress began, on the monotonic clock."""
        self.runs = 0
        self._short: OrderedDict[str, None] = OrderedDict()
        self._long: OrderedDict[str, None] = OrderedDict()
        self._paused: dict[str, float] = {}
        self._asked_again: set[str] = set()
        self._backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        self._urgent: set[str] = set()
        self._looked_at_paused = 0.0

    @property
    def has_ready(self) -> bool:
        return bool(self.unsized) or self.has_sized

    @property
    def has_sized(self) -> bool:
        return bool(self._short or self._long)

    def add(self, owner: str) -> None:
        if owner in self.running:
            self._asked_again.add(owner)
        elif owner not in self._short and owner not in self._long and owner not in self._paused:
            self.unsized[owner] = None

    def try_now(self, owner: str) -> None:
        """Someone waits for this user, so the next run skips any pause after a failure."""
        if self._backoff.is_failing(owner) or self._backoff.outage or owner in self.running:
            self._urgent.add(owner)
        if self._paused.pop(owner, None) is not None:
            self.add(owner)

    def sized(self, owner: str, *, is_long: bool) -> None:
        if owner in self.unsized:
            del self.unsized[owner]
            (self._long if is_long else self._short)[owner] = None

    def take(self, awaited: Iterable[str]) -> str | None:
        """Return the user who is due. Within each kind, the `awaited` get two runs in three."""
        self._resume_paused()
        first = list(awaited) if self.runs % 3 else []
        for kind in (self._short, self._long) if (self.runs + 1) % 4 else (self._long, self._short):
            while kind:
                owner = next(itertools.chain((each for each in first if each in kind), kind))
                del kind[owner]
                if owner in self._urgent or not (pause := self._backoff.wait(owner)):
                    self._urgent.discard(owner)
                    self.running[owner] = time.monotonic()
                    self.runs += 1
                    return owner
                self._paused[owner] = time.monotonic() + pause
        return None

    def finished(self, owner: str, *, claimed: bool, more: bool, failed: bool) -> None:
        del self.running[owner]
        if failed:
            self._backoff.failed(owner)
        elif claimed and more:
            self._backoff.succeeded(owner)
        elif claimed:  # it had nothing to do, which does not show that an outage is over
            self._backoff.forget(owner)
        if not claimed:
            self._paused[owner] = time.monotonic() + _POLL_SECONDS
        elif more or owner in self._asked_again:
            self.add(owner)
        else:
            self._urgent.discard(owner)
        self._asked_again.discard(owner)

    def next_retry(self) -> float | None:
        """Return the seconds until a paused user may be due, if there is one."""
        if not self._paused:
            return None
        return max(min(self._paused.values()) - time.monotonic(), _POLL_SECONDS)

    def _resume_paused(self) -> None:
        now = time.monotonic()
        if self._paused and now >= self._looked_at_paused + _POLL_SECONDS:
            self._looked_at_paused = now
            for owner, until in list(self._paused.items()):
                # The end of an outage also ends the pauses that it caused.
                if until <= now + _POLL_SECONDS or not self._backoff.wait(owner):
                    del self._paused[owner]
                    self.add(owner)

"""Pauses between retries, kept for each user, so that one user's failures delay nobody else."""

import time
from collections.abc import Hashable

_USERS_IN_AN_OUTAGE = 3


class Backoff:
    """A user's pause doubles with each failure, from `first` to `longest` seconds.

    When three users start to fail with no success in between, that counts as an outage. All retries
    then also share one pause, so that a service that is down is not asked once for every user. A
    user who has not failed yet waits `first` at most.

    Not thread-safe: the caller holds a lock around each call.
    """

    def __init__(self, first: float, longest: float) -> None:
        self._first = first
        self._longest = longest
        self._pauses: dict[Hashable, float] = {}
        self._retry_at: dict[Hashable, float] = {}
        self._newly_failing = 0
        self._shared_pause = self._last_failure = 0.0

    @property
    def outage(self) -> bool:
        return self._newly_failing >= _USERS_IN_AN_OUTAGE

    def is_failing(self, user: Hashable) -> bool:
        return user in self._pauses

    def wait(self, user: Hashable) -> float:
        """Return the seconds until the user's next try."""
        retry_at = self._retry_at.get(user, 0.0)
        if self.outage:
            shared = self._shared_pause if user in self._pauses else self._first
            retry_at = max(retry_at, self._last_failure + shared)
        return max(0.0, retry_at - time.monotonic())

    def failed(self, user: Hashable, *, may_be_outage: bool = True) -> None:
        now = time.monotonic()
        if may_be_outage:
            self._newly_failing += user not in self._pauses
            if self.outage and now >= self._last_failure + self._first:
                self._shared_pause = self._doubled(self._shared_pause)
            self._last_failure = now
        self._pauses[user] = self._doubled(self._pauses.get(user, 0.0))
        self._retry_at[user] = now + self._pauses[user]

    def succeeded(self, user: Hashable) -> None:
        if self.outage:  # it is over for everyone
            self._retry_at.clear()
        self._newly_failing, self._shared_pause = 0, 0.0
        self.forget(user)

    def forget(self, user: Hashable) -> None:
        self._pauses.pop(user, None)
        self._retry_at.pop(user, None)

    def _doubled(self, pause: float) -> float:
        return min(max(2 * pause, self._first), self._longest)

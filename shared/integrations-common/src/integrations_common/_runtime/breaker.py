"""The circuit breaker: while a service is down, an agent's step does not wait for it."""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass

from integrations_common._runtime.fork import ForkAware
from integrations_common.contract.errors import BackendUnavailable

_MOST_USERS = 1024


class CircuitOpen(BackendUnavailable):
    """The call was not made, because the last ones failed."""


@dataclass(slots=True)
class _Failures:
    count: int = 0
    retry_at: float = 0.0
    cause: str = ""


class Breaker(ForkAware):
    """Opens, which means that it blocks calls, after `failures` failures in a row.

    While it is open, one call goes through every `cool_down` seconds. If calls name their `user`,
    one user's failures open it for that user alone. It opens for everyone when `failures` different
    users have failed with no success in between.
    """

    def __init__(self, failures: int = 3, cool_down: float = 10.0) -> None:
        self.failures = failures
        self.cool_down = cool_down
        super().__init__()

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._everyone = _Failures()
        self._users: dict[Hashable, _Failures] = {}

    def check(self, user: Hashable = None) -> None:
        """Raise `CircuitOpen` unless this call may go through."""
        if not self._users:
            return
        with self._lock:
            for seen in (self._users.get(user), self._everyone):
                if seen and seen.count >= self.failures:
                    if time.monotonic() < seen.retry_at:
                        raise CircuitOpen(f"Not tried, after repeated failures: {seen.cause}")
                    seen.retry_at = time.monotonic() + self.cool_down

    def succeeded(self, user: Hashable = None) -> None:
        if self._users:
            with self._lock:
                self._everyone.count = 0
                self._users.pop(user, None)

    def failed(self, error: BackendUnavailable, user: Hashable = None) -> None:
        with self._lock:
            self._everyone.count += user not in self._users
            own = self._users.setdefault(user, _Failures())
            own.count += 1
            for seen in (own, self._everyone):
                seen.cause, seen.retry_at = str(error), time.monotonic() + self.cool_down
            if len(self._users) > _MOST_USERS:
                del self._users[next(iter(self._users))]

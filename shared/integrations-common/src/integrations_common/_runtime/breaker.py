"""The circuit breaker: while a service is down, an agent's step does not wait for it."""

import threading
import time

from integrations_common._runtime.fork import ForkAware
from integrations_common.contract.errors import BackendUnavailable


class CircuitOpen(BackendUnavailable):
    """The call was not made, because the last ones failed."""


class Breaker(ForkAware):
    """Opens after `failures` in a row. Then one call in each `cool_down` seconds goes through."""

    def __init__(self, failures: int = 3, cool_down: float = 10.0) -> None:
        self.failures = failures
        self.cool_down = cool_down
        super().__init__()

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        self._retry_at = 0.0
        self._cause = ""

    def check(self) -> None:
        """Raise `CircuitOpen` unless this call may go through."""
        with self._lock:
            if self._count < self.failures:
                return
            if time.monotonic() < self._retry_at:
                raise CircuitOpen(f"Not tried, after repeated failures: {self._cause}")
            self._retry_at = time.monotonic() + self.cool_down

    def succeeded(self) -> None:
        self._count = 0

    def failed(self, error: BackendUnavailable) -> None:
        with self._lock:
            self._count += 1
            self._cause = str(error)
            self._retry_at = time.monotonic() + self.cool_down

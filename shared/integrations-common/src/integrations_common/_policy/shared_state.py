"""What all `Memory` objects on one backend share: deadlines, the breaker and the senders."""

import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from integrations_common._outbox.sender import Sender
from integrations_common._runtime.breaker import Breaker
from integrations_common._runtime.faults import OnceLog
from integrations_common._runtime.fork import ForkAware, fork_guard
from integrations_common._runtime.singletons import shared
from integrations_common._runtime.threads import Pool
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import BackendUnavailable

T = TypeVar("T")


class BackendState(ForkAware):
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.breaker = Breaker()
        self.log = OnceLog()
        # Its own threads, so that a hung service cannot starve another backend's reads.
        self._pool = Pool("memwell-read", 64)
        self._senders: dict[Path, Sender] = {}
        super().__init__()
        _states.add(self)

    def renew(self) -> None:
        self._lock = threading.Lock()

    @classmethod
    def of(cls, backend: Backend) -> "BackendState":
        # Kept on the backend, so that it lives exactly as long.
        kept = vars(backend)
        state: BackendState = kept.get("_state") or kept.setdefault("_state", cls(backend))
        return state

    def sender(self, path: Path) -> Sender:
        if path not in self._senders:
            with fork_guard, self._lock:
                if path not in self._senders:
                    self._senders[path] = Sender(self.backend, path, self.breaker)
        return self._senders[path]

    def sender_if_used(self, path: Path) -> Sender | None:
        return self.sender(path) if path in self._senders or path.exists() else None

    def within(self, seconds: float, call: Callable[[float], T]) -> T:
        """Run `call(deadline)` under the breaker, giving up by the wall clock."""
        deadline = time.monotonic() + seconds
        if not self.backend.remote:
            return self._pool.within(seconds, lambda: call(deadline))
        self.breaker.check()
        try:
            result = self._pool.within(seconds, lambda: call(deadline))
        except BackendUnavailable as error:
            self.breaker.failed(error)
            raise
        self.breaker.succeeded()
        return result

    def close(self) -> None:
        senders, self._senders = self._senders, {}
        for sender in senders.values():
            sender.close()
        self.backend.close()


_states: weakref.WeakSet[BackendState] = weakref.WeakSet()


def close_all() -> None:
    """Stop all background work and let go of every file and connection. Nothing is lost."""
    for state in list(_states):
        state.close()
    shared.clear()

"""What all `Memory` objects on one backend share: threads, the circuit breaker and the senders."""

import os
import threading
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from integrations_common._outbox.file import OutboxBroken
from integrations_common._outbox.sender import Sender
from integrations_common._runtime import deadlines, tracing
from integrations_common._runtime.breaker import Breaker
from integrations_common._runtime.faults import OnceLog
from integrations_common._runtime.fork import ForkAware, fork_guard
from integrations_common._runtime.singletons import shared
from integrations_common._runtime.threads import Pool
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import (
    BackendUnavailable,
    ConfigurationError,
    DeadlineExceeded,
)
from integrations_common.contract.types import Batch, Scope

T = TypeVar("T")

_READ_THREADS = 512
# One user's reads at a time. Local reads compete for the interpreter, where remote ones only wait.
_LOCAL_SHARE, _REMOTE_SHARE = 8, 64
_LEAST_PATIENCE = 0.25
_HURRIED_WRITES = 8


class BackendState(ForkAware):
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.breaker = Breaker()
        self.log = OnceLog()
        # Its own threads, so that a hung service cannot starve another backend's reads.
        self._pool = Pool(
            "memwell-read", _READ_THREADS, _REMOTE_SHARE if backend.remote else _LOCAL_SHARE
        )
        self._senders: dict[Path, Sender] = {}
        super().__init__()
        _states.add(self)

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._finding_writer = threading.Lock()
        self._hurried = threading.Semaphore(_HURRIED_WRITES)
        self._writers: weakref.WeakValueDictionary[Scope, threading.Lock]
        self._writers = weakref.WeakValueDictionary()

    @classmethod
    def of(cls, backend: Backend) -> "BackendState":
        # Kept on the backend, so that it lives exactly as long.
        kept = vars(backend)
        state: BackendState = kept.get("_state") or kept.setdefault("_state", cls(backend))
        return state

    def sender(self, path: Path) -> Sender:
        """Return the sender for the outbox at `path`, or raise `OutboxBroken`."""
        if path not in self._senders:
            with fork_guard, self._lock:
                if path not in self._senders:
                    try:
                        self._senders[path] = Sender(self.backend, path, self.breaker)
                    except ConfigurationError as error:
                        raise OutboxBroken(f"The outbox cannot be used: {error}") from error
        return self._senders[path]

    def is_used(self, path: Path) -> bool:
        return path in self._senders or os.path.exists(path)  # noqa: PTH110 - it never raises

    def write(self, scope: Scope, batch: Batch, deadline: float) -> int:
        """Write straight to the backend, waiting for locks only until `deadline`.

        A user's writes go one at a time, as they must in the store anyway. So a user who makes
        hundreds at once takes one connection, and one place in the queue for the file's lock.
        """
        with self._finding_writer:
            lock = self._writers.setdefault(scope, threading.Lock())
        with deadlines.WaitsEndAt(deadline):
            if not lock.acquire(timeout=deadlines.patience(_LEAST_PATIENCE)):
                raise DeadlineExceeded("An earlier write of this user's has not finished.")
            try:
                return self.backend.record(scope, batch)
            finally:
                lock.release()

    def write_within(self, scope: Scope, batch: Batch, seconds: float) -> int:
        """Like `write`, but give up by the wall clock. The write may still arrive after that.

        Only a few run at once. Hundreds would keep each other from ending in time.
        """
        if not self._hurried.acquire(blocking=False):
            raise DeadlineExceeded("Too many other writes are under way.")
        try:
            write = partial(self.write, scope, batch, deadlines.after(seconds))
            return self._pool.within(seconds, write, scope)
        finally:
            self._hurried.release()

    def read(self, scope: Scope, seconds: float, call: Callable[[float], T]) -> T:
        """Run `call(deadline)` under the breaker, giving up by the wall clock."""
        deadline = deadlines.after(seconds)
        if not deadlines.seconds_until(deadline):  # no fault of the backend's
            raise DeadlineExceeded(
                f"The call waited its {seconds:.1f} s behind this user's others."
            )

        def run() -> T:
            with deadlines.WaitsEndAt(deadline):
                return call(deadline)

        if self.backend.remote:
            self.breaker.check(scope)
        try:
            result = self._pool.within(
                deadlines.seconds_until(deadline), tracing.carried(run), scope
            )
        except BackendUnavailable as error:
            if self.backend.remote:
                self.breaker.failed(error, scope)
            raise
        self.breaker.succeeded(scope)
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

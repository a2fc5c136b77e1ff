"""Handing one user's queued entries to the backend, and recording the result of each.

An entry is one row of the outbox, and holds one batch of turns.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from integrations_common._outbox.erasures import check_not_erased
from integrations_common._outbox.leases import Leases
from integrations_common._outbox.queue import Outbox
from integrations_common._runtime import faults
from integrations_common._runtime.backoff import Backoff
from integrations_common._runtime.breaker import Breaker
from integrations_common._runtime.deadlines import seconds_until
from integrations_common._runtime.fork import ForkAware
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import (
    BackendUnavailable,
    Deferred,
    Erased,
    InvalidInput,
    MaybeErased,
    MemwellError,
    Refused,
    Unsupported,
)
from integrations_common.contract.moments import Moment, made_at
from integrations_common.contract.types import Batch, Scope

FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 15.0
# After this many entries, the next user gets a turn.
_ENTRIES_A_TRIP = 50


class Delivery(ForkAware):
    """Delivers entries, and tracks which users must pause after a failure.

    `stopping()` is true while the process is closing. Failures are then not logged.
    """

    def __init__(
        self, backend: Backend, outbox: Outbox, breaker: Breaker, stopping: Callable[[], bool]
    ) -> None:
        self._backend = backend
        self._outbox = outbox
        self._breaker = breaker
        self._stopping = stopping
        self._log = faults.OnceLog()
        self.leases = Leases(outbox)
        super().__init__()

    def renew(self) -> None:
        self.changed = threading.Condition()
        """Notified whenever a lease is given back. Its lock also guards `backoff`."""
        self.refusals: dict[Scope, MemwellError] = {}
        self.causes: dict[Scope, str] = {}
        """Why each user's last delivery failed, on whichever thread it was tried."""
        self._forbidden_until = 0.0
        self.forget_failures()

    def forget_failures(self) -> None:
        self.backoff = Backoff(FIRST_PAUSE, _LONGEST_PAUSE)

    def pause(self, scope: Scope) -> float:
        """Return the seconds until the user's entries are due for another try."""
        with self.changed:
            return max(self.backoff.wait(scope), seconds_until(self._forbidden_until))

    def failed(self, scope: Scope, error: Exception) -> None:
        with self.changed:
            self.causes[scope] = faults.describe(error)
            self.backoff.failed(scope, may_be_outage=not isinstance(error, Deferred))
            if wait := getattr(error, "retry_after", None):
                self._forbidden_until = time.monotonic() + wait
            self.changed.notify_all()

    def carry(self, scope: Scope, *, interruptible: bool = False) -> bool:
        """Deliver some of the user's entries. False if someone else is doing so."""
        with self.lease(scope) as held:
            # Check this while holding the lease, because the backend may just have told the lease's
            # previous holder to wait.
            if wait := seconds_until(self._forbidden_until):
                raise BackendUnavailable(f"{self._backend.name} asked for a pause of {wait:.0f} s.")
            for _ in range(_ENTRIES_A_TRIP if held else 0):
                if (interruptible and self._stopping()) or not (
                    entry := self._outbox.oldest(scope)
                ):
                    break
                self._hand_over(scope, *entry)
        return held

    @contextlib.contextmanager
    def lease(self, scope: Scope) -> Iterator[bool]:
        held = False
        try:
            with self.leases.of(scope) as held:
                yield held
        finally:
            if held:
                with self.changed:
                    self.changed.notify_all()

    def _hand_over(self, scope: Scope, entry: int, batch: Batch) -> None:
        delayed = f"Turns for {self._backend.name} stay queued"
        try:
            if batch.forgotten:
                with made_at(batch.made), contextlib.suppress(Erased):
                    self._backend.restore(scope, batch.forgotten)
            else:
                with contextlib.suppress(Erased):
                    check_not_erased(self._backend, scope, batch)
                    self._backend.record(scope, batch)
        except (Refused, InvalidInput, Unsupported) as error:
            # If someone retries these turns, the retry counts as a write made after the erase.
            if isinstance(error, MaybeErased):
                batch = self._outbox.narrow(entry, replace(batch, made=Moment.now()))
            if len(batch.turns) > 1 and isinstance(error, InvalidInput):
                batch = self._outbox.narrow(entry, self._refused_part(scope, batch))
            self._outbox.set_aside(scope, entry, batch, faults.describe(error))
            self.refusals[scope] = error
            faults.report(f"{self._backend.name} refused a write; see `memwell doctor`", error)
        except Exception as error:
            if not self._stopping() and not isinstance(error, Deferred):
                self._log.failed(delayed, error)
            self.failed(scope, error)
            if isinstance(error, BackendUnavailable):
                raise
            raise BackendUnavailable(faults.describe(error)) from error
        else:
            self._outbox.delivered(entry, batch)
            with self.changed:
                if self.backoff.is_failing(scope) or self.backoff.outage:
                    # The service is back, so reads need not wait out the breaker's cool-down.
                    self._breaker.succeeded(scope)
                    self._log.succeeded(delayed)
                self.backoff.succeeded(scope)
                self.causes.pop(scope, None)

    def _refused_part(self, scope: Scope, batch: Batch) -> Batch:
        """Deliver the turns one by one, and return a batch of those that the backend refuses."""
        refused = []
        for turn in batch.turns:
            try:
                self._backend.record(scope, replace(batch, turns=(turn,)))
            except InvalidInput:
                refused.append(turn)
        return replace(batch, turns=tuple(refused))

"""Delivering the outbox: in order for each user, at least once, and without holding up a caller."""

import contextlib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from integrations_common._outbox.delivery import FIRST_PAUSE, Delivery
from integrations_common._outbox.file import OutboxBroken, OutboxLocked, briefly
from integrations_common._outbox.queue import Outbox
from integrations_common._outbox.rounds import POLL_SECONDS, Rounds
from integrations_common._runtime import deadlines
from integrations_common._runtime.breaker import Breaker
from integrations_common._runtime.deadlines import WaitsEndAt, seconds_until
from integrations_common._runtime.threads import Pool
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import (
    BackendUnavailable,
    DeadlineExceeded,
    Deferred,
    NotAuthorized,
)
from integrations_common.contract.types import Batch, Scope, Turn

STALL_SECONDS = 30.0
"""With no timeout given, a wait ends after this long without a delivery."""

_LONGEST_RETRY_PAUSE = 1.0  # for a caller who is waiting


class Sender:
    """Queues and delivers one backend's entries. Calls raise `OutboxBroken` if the file fails."""

    def __init__(self, backend: Backend, path: Path, breaker: Breaker) -> None:
        self._backend = backend
        # A local backend normally has an outbox file to itself. If it was given another file, which
        # others may share, its entries are marked with its name.
        plain = backend.remote or path == backend.outbox_file()
        self._outbox = Outbox(path, backend.destination if plain else backend.name, backend.name)
        self._delivery = Delivery(backend, self._outbox, breaker, lambda: self._rounds.stopping)
        self._rounds: Rounds = Rounds(self._outbox, self._delivery)
        self._pool = Pool("memwell-delivery", 256)
        self._rounds.resume()

    def is_in_the_way(self, scope: Scope) -> bool:
        """Say whether a new turn must be queued, because of earlier ones or an outage."""
        if self._outbox.has_spilled(scope):
            return True
        if not (backlog := self._rounds.backlog):
            return False
        outage = self._delivery.backoff.outage
        with briefly():
            return outage or (scope in backlog and self._outbox.has_whole_turns(scope))

    def holds(self, scope: Scope) -> bool:
        """Say whether the user has any entry. True if a lock makes it impossible to tell."""
        with contextlib.suppress(OutboxLocked), briefly():
            return self._outbox.holds(scope)
        return True

    def send(self, scope: Scope, batch: Batch, failure: Exception | None = None) -> int:
        """Queue the batch durably, and return at once. `failure` is why it was not written.

        Raises:
            OutboxLocked: Nothing was queued. `spill` still works.
        """
        with briefly():
            count = self._outbox.put(scope, batch, deduplicate=not self._backend.deduplicates)
        self._queued(scope, failure)
        return count

    def spill(self, scope: Scope, batch: Batch, failure: Exception | None) -> int:
        """Like `send`, but it needs no lock, and so cannot tell new turns from resent ones."""
        self._outbox.spill(scope, batch, deduplicate=not self._backend.deduplicates)
        self._queued(scope, failure)
        return len(batch.turns)

    def catch_up(self, scope: Scope, deadline: float) -> None:
        """Before a recall, wait for what an earlier process left and for local deliveries."""
        self._rounds.wait(scope, deadline, once=self._backend.remote)

    def deliver(self, scope: Scope, timeout: float | None, *, patient: bool) -> None:
        """Wait until the user's entries so far are delivered, set aside or deferred.

        Raises:
            BackendUnavailable: At the first failure or, if `patient`, when the time is up.
        """
        deadline = deadlines.after(STALL_SECONDS if timeout is None else timeout)
        with WaitsEndAt(deadline):
            self._outbox.take_in(scope)
            last = self._outbox.newest(scope)
        cause: Exception | str | None = None
        while last and self._outbox.newest(scope, until=last):
            if not seconds_until(deadline):
                # The last try may only have been cut short, or have been another thread's.
                if cause is None or isinstance(cause, DeadlineExceeded):
                    cause = self._delivery.causes.get(scope, cause)
                raise DeadlineExceeded(
                    f"Turns for {self._backend.name} were not delivered in time, and stay "
                    f"queued. {cause or ''}".rstrip()
                )
            pause = POLL_SECONDS
            try:
                if self._pool.within(seconds_until(deadline), partial(self._delivery.carry, scope)):
                    pause = 0
                    if timeout is None:
                        deadline = time.monotonic() + STALL_SECONDS
            except Deferred:
                return
            except BackendUnavailable as error:
                if not patient or isinstance(error, NotAuthorized | OutboxBroken):
                    raise
                cause = error
                time.sleep(min(self._retry_pause(scope), seconds_until(deadline)))
                continue
            with self._delivery.changed:
                self._delivery.changed.wait(min(pause, seconds_until(deadline)))

    def raise_refusal(self, scope: Scope) -> None:
        """Raise what the backend refused since the user's last write, if anything."""
        if refusal := self._delivery.refusals.pop(scope, None):
            raise refusal

    def queued(self, scope: Scope, conversation_id: str) -> list[Turn]:
        batches = self._outbox.holding(scope, conversation_id)
        wanted = (conversation_id, scope.namespace)
        return [t for b in batches if (b.conversation_id, b.namespace) == wanted for t in b.turns]

    def requeue(self, scope: Scope) -> None:
        self._outbox.requeue(scope, deduplicate=not self._backend.deduplicates)

    def forget(self, scope: Scope, turn_id: str | None, conversation_id: str | None) -> bool:
        # A backend that does not detect resent turns needs no tombstones: the outbox's ledger does
        # that job for it.
        tombstones = self._backend.deduplicates and self._backend.supports("restore")
        with self._sole_deliverer(scope):
            found = self._outbox.forget(scope, turn_id, conversation_id, tombstones=tombstones)
        if found and tombstones:
            self._rounds.add(scope, awaited=False)
        return found

    def purge(self, scope: Scope) -> None:
        """Drop the user's entries, and wait for one that is on its way to the backend."""
        self._outbox.purge(scope, self._backend.destinations(scope) - {self._backend.destination})
        with self._sole_deliverer(scope):
            pass

    def scrub(self, timeout: float | None = None) -> None:
        self._outbox.file.scrub(timeout)

    def close(self) -> None:
        self._rounds.stop()
        self._outbox.file.close()

    def _queued(self, scope: Scope, failure: Exception | None) -> None:
        self._delivery.refusals.pop(scope, None)
        if failure:
            self._delivery.failed(scope, failure)
        self._rounds.add(scope, awaited=not self._backend.remote)

    def _retry_pause(self, scope: Scope) -> float:
        return min(max(self._delivery.pause(scope), FIRST_PAUSE), _LONGEST_RETRY_PAUSE)

    @contextlib.contextmanager
    def _sole_deliverer(self, scope: Scope) -> Iterator[None]:
        deadline = deadlines.after(2 * STALL_SECONDS)
        while seconds_until(deadline):
            with self._delivery.lease(scope) as held:
                if held:
                    yield
                    return
            with self._delivery.changed:
                self._delivery.changed.wait(POLL_SECONDS)
        raise DeadlineExceeded(f"A write to {self._backend.name} is still on its way. Try again.")

"""Delivering the outbox: in order for each user, at least once, and in nobody's way."""

import contextlib
import random
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from integrations_common._outbox.queue import LEASE_SECONDS, Outbox
from integrations_common._runtime import faults
from integrations_common._runtime.breaker import Breaker
from integrations_common._runtime.fork import ForkAware, exiting, fork_guard
from integrations_common._runtime.threads import Background, Pool, seconds_until
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import (
    BackendUnavailable,
    DeadlineExceeded,
    Deferred,
    InvalidInput,
    MemwellError,
    NotAuthorized,
    Refused,
    Unsupported,
)
from integrations_common.contract.types import Batch, Scope, Turn

STALL_SECONDS = 30.0
"""With no timeout given, a wait ends after this long without a delivery."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0
_ENTRIES_A_ROUND = 50  # then the next user has a go
_POLL_SECONDS = 0.05  # another process's lease can only be watched


class Sender(ForkAware):
    """Carries one outbox's entries to one backend, on its own thread or on a waiting caller's."""

    _backlog: set[Scope]
    """Users with entries waiting."""
    _awaited: set[Scope]
    """Those of them whose recalls wait for the delivery."""

    def __init__(self, backend: Backend, path: Path, breaker: Breaker) -> None:
        self._backend = backend
        self._breaker = breaker
        # Local backends' destinations differ by their outboxes, unless they are given one to share.
        plain = backend.remote or path == backend.outbox_file()
        self._outbox = Outbox(path, backend.destination if plain else backend.name, backend.name)
        self._rounds = Background("memwell-outbox", self._round)
        self._heartbeat = Background("memwell-lease", self._extend_leases)
        self._pool = Pool("memwell-delivery", 64)
        self._log = faults.OnceLog()
        super().__init__()
        self._backlog.update(self._outbox.waiting())
        self._awaited.update(self._backlog)
        if self._backlog:
            self._wake()

    def renew(self) -> None:
        self._changed = threading.Condition()
        self._holders: set[str] = set()
        self._backlog = set()
        self._awaited = set()
        self._refusals: dict[Scope, MemwellError] = {}
        self._down = False
        self._pause = 0.0
        self._paused_until = self._forbidden_until = 0.0

    def is_in_the_way(self, scope: Scope) -> bool:
        """Say whether a new turn must queue too: behind earlier ones, or to sit out an outage."""
        if not self._backlog:
            return False
        return self._down or (scope in self._backlog and self._outbox.has_whole_turns(scope))

    def send(self, scope: Scope, batch: Batch) -> int:
        """Queue the batch durably, and return at once."""
        count = self._outbox.put(scope, batch, deduplicate=not self._backend.deduplicates)
        with self._changed:
            self._refusals.pop(scope, None)
            self._backlog.add(scope)
            if not self._backend.remote:
                self._awaited.add(scope)
        self._wake()
        return count

    def catch_up(self, scope: Scope, deadline: float) -> None:
        """Before a recall, wait for what an earlier process left and for local deliveries."""
        if scope in self._awaited:
            with self._changed:
                self._changed.wait_for(lambda: scope not in self._awaited, seconds_until(deadline))
                if self._backend.remote:
                    self._awaited.discard(scope)

    def deliver(self, scope: Scope, timeout: float | None, *, patient: bool) -> None:
        """Wait until the user's entries so far are delivered, set aside or deferred.

        Raises:
            BackendUnavailable: At the first failure or, if `patient`, when the time is up.
        """
        last = self._outbox.newest(scope)
        deadline = time.monotonic() + (STALL_SECONDS if timeout is None else timeout)
        cause = ""
        while self._outbox.newest(scope, until=last):
            if not seconds_until(deadline):
                raise DeadlineExceeded(
                    f"Turns for {self._backend.name} were not delivered in time, and stay "
                    f"queued.{cause}"
                )
            pause = _POLL_SECONDS
            try:
                if self._pool.within(seconds_until(deadline), lambda: self._carry(scope)):
                    pause = 0
                    if timeout is None:
                        deadline = time.monotonic() + STALL_SECONDS
            except Deferred:
                return
            except BackendUnavailable as error:
                if not patient or isinstance(error, NotAuthorized):
                    raise
                cause, pause = f" {error}", min(max(self._pause, _FIRST_PAUSE), 1.0)
            with self._changed:
                self._changed.wait(min(pause, seconds_until(deadline)))

    def raise_refusal(self, scope: Scope) -> None:
        """Raise what the backend refused since the user's last write, if anything."""
        if refusal := self._refusals.pop(scope, None):
            raise refusal

    def queued(self, scope: Scope, conversation_id: str) -> list[Turn]:
        batches = self._outbox.holding(scope, conversation_id)
        return [t for b in batches if b.conversation_id == conversation_id for t in b.turns]

    def requeue(self, scope: Scope) -> None:
        self._outbox.requeue(scope, deduplicate=not self._backend.deduplicates)

    def purge_turn(self, scope: Scope, turn_id: str, conversation_id: str | None) -> bool:
        with self._sole_deliverer(scope):
            return self._outbox.purge_turn(scope, turn_id, conversation_id)

    def purge(self, scope: Scope) -> None:
        """Drop the user's entries, and outwait one that is on its way."""
        self._outbox.purge(scope)
        with self._sole_deliverer(scope):
            pass

    def scrub(self) -> None:
        self._outbox.file.scrub()

    def close(self) -> None:
        self._rounds.stop(timeout=2)
        self._heartbeat.stop(timeout=0)
        self._backlog = set()
        self._outbox.file.close()

    def drain(self, deadline: float) -> None:
        with self._changed:
            if self._backlog:
                self._paused_until = self._pause = 0.0  # one last try
                self._wake()
                self._changed.wait_for(
                    lambda: not self._holders and (not self._backlog or self._pause),
                    seconds_until(deadline),
                )

    def _wake(self) -> None:
        # Both start now, because Python starts no thread once it is exiting.
        self._rounds.wake()
        self._heartbeat.wake()

    def _round(self) -> float | None:
        if pause := seconds_until(self._paused_until):
            return pause
        with fork_guard, self._changed:
            waiting = self._outbox.waiting()
            self._backlog = set(waiting)
            self._awaited &= self._backlog
            self._changed.notify_all()
        if not waiting:
            self.scrub()
            return None
        random.shuffle(waiting)  # so that one user's failing entry does not always come first
        try:
            carried = [self._carry(scope, until=exiting) for scope in waiting]
        except BackendUnavailable:
            return seconds_until(self._paused_until)
        return 0 if any(carried) else 4 * _POLL_SECONDS

    def _carry(self, scope: Scope, until: threading.Event | None = None) -> bool:
        """Deliver some of the user's entries. False if someone else is doing so."""
        with self._lease(scope) as held:
            # Under the lease, since its last holder may just have been told to wait.
            if wait := seconds_until(self._forbidden_until):
                raise BackendUnavailable(f"{self._backend.name} asked for a pause of {wait:.0f} s.")
            for _ in range(_ENTRIES_A_ROUND if held else 0):
                if (until and until.is_set()) or not (entry := self._outbox.oldest(scope)):
                    break
                self._hand_over(scope, *entry)
        return held

    def _hand_over(self, scope: Scope, entry: int, batch: Batch) -> None:
        delayed = f"Turns for {self._backend.name} stay queued"
        try:
            self._backend.record(scope, batch)
        except (Refused, InvalidInput, Unsupported) as error:
            if len(batch.turns) > 1 and isinstance(error, InvalidInput):
                batch = self._outbox.narrow(entry, self._refused_part(scope, batch))
            self._outbox.set_aside(scope, entry, batch, faults.describe(error))
            self._refusals[scope] = error
            faults.report(f"{self._backend.name} refused a write; see `memwell doctor`", error)
        except Exception as error:
            if not self._rounds.stopping and not isinstance(error, Deferred):
                self._log.failed(delayed, error)
            self._back_off(error)
            if isinstance(error, BackendUnavailable):
                raise
            raise BackendUnavailable(faults.describe(error)) from error
        else:
            self._outbox.delivered(entry, batch)
            self._log.succeeded(delayed)
            if self._pause:  # the service is back, so reads need not wait out the cool-down
                self._breaker.succeeded()
            self._down = False
            self._paused_until = self._pause = 0.0

    def _refused_part(self, scope: Scope, batch: Batch) -> Batch:
        """Deliver the turns singly, so that a bad one does not take the others with it."""
        refused = []
        for turn in batch.turns:
            try:
                self._backend.record(scope, replace(batch, turns=(turn,)))
            except InvalidInput:
                refused.append(turn)
        return replace(batch, turns=tuple(refused))

    def _back_off(self, error: Exception) -> None:
        with self._changed:
            now = time.monotonic()
            self._down = not isinstance(error, Deferred)
            self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            self._forbidden_until = now + (getattr(error, "retry_after", None) or 0)
            self._paused_until = max(now + self._pause, self._forbidden_until)
            self._awaited.clear()

    @contextlib.contextmanager
    def _lease(self, scope: Scope) -> Iterator[bool]:
        holder = secrets.token_hex(8)
        if not self._outbox.lease(scope, holder):
            yield False
            return
        with self._changed:
            self._holders.add(holder)
        try:
            self._heartbeat.wake()
            yield True
        finally:
            with fork_guard, self._changed:
                self._holders.discard(holder)
                self._outbox.release(holder)
                self._changed.notify_all()

    @contextlib.contextmanager
    def _sole_deliverer(self, scope: Scope) -> Iterator[None]:
        deadline = time.monotonic() + 2 * STALL_SECONDS
        while seconds_until(deadline):
            with self._lease(scope) as held:
                if held:
                    yield
                    return
            with self._changed:
                self._changed.wait(_POLL_SECONDS)
        raise DeadlineExceeded(f"A write to {self._backend.name} is still on its way. Try again.")

    def _extend_leases(self) -> float | None:
        period = LEASE_SECONDS / 4
        time.sleep(period)  # most leases are over long before this
        if holders := list(self._holders):
            self._outbox.extend(holders)
        return 0 if holders else None

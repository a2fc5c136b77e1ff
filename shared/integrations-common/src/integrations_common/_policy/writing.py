"""One user's writes: straight to the backend or by way of the outbox, whichever can take them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from integrations_common._outbox.erasures import note_erasure
from integrations_common._outbox.file import OutboxBroken, OutboxLocked
from integrations_common._outbox.sender import Sender
from integrations_common._policy.shared_state import BackendState
from integrations_common._runtime import deadlines, faults, tracing
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import BackendError, BackendUnavailable, InvalidInput
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Batch, OnError, Scope

_SECONDS_BEFORE_QUEUEING = 1.0
_SECONDS_BEFORE_RAISING = 10.0


class Settings(Protocol):
    """The attributes of a `Memory` that these rules depend on."""

    backend: Backend
    scope: Scope
    shared: tuple[str, ...]
    on_error: OnError
    facts_only: bool
    redact: bool
    recall_timeout: float
    outbox: Path


class Writing:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._state = BackendState.of(settings.backend)
        self._by_outbox = settings.facts_only or settings.backend.queued
        self._sender: Sender | None = None
        self.sender_if_used()  # opening the outbox resumes what an earlier process left in it

    def write(self, batch: Batch) -> int:
        with tracing.span("record", self._settings.backend, self._settings.scope):
            tracing.note_batch(batch)
            added = self._write(batch)
            tracing.note(added=added)
        return added

    def flush_outbox(self, timeout: float | None, *, retry_refused: bool) -> None:
        scope = self._settings.scope
        with self.outbox() as sender:
            if sender:
                if retry_refused:
                    sender.requeue(scope)
                sender.deliver(scope, timeout, patient=True)
                sender.scrub(timeout)
                if self._settings.on_error == "raise":
                    sender.raise_refusal(scope)

    def forget_queued(self, turn_id: str | None, conversation_id: str | None) -> bool:
        """Drop a queued turn or, with no `turn_id`, a conversation's. Say if there were any."""
        with self.outbox() as sender:
            if sender:
                return sender.forget(self._settings.scope, turn_id, conversation_id)
        return False

    def purge(self) -> None:
        """Drop the user's queued turns, and leave a note of the erase for other outboxes here."""
        settings = self._settings
        if settings.backend.supports("erase"):
            with faults.guard("Noting the erasure for this machine's other outboxes"):
                note_erasure(settings.backend, settings.scope, settings.outbox)
        with self.outbox() as sender:
            if sender:
                sender.purge(self._settings.scope)
                sender.scrub()

    def sender_if_used(self) -> Sender | None:
        """Return the sender, or None if nothing was ever queued or the outbox cannot be opened."""
        if not self._sender and (self._by_outbox or self._state.is_used(self._settings.outbox)):
            try:
                self._sender = self._state.sender(self._settings.outbox)
            except OutboxBroken as error:
                self._log_broken(error)
        return self._sender

    @contextmanager
    def outbox(self) -> Iterator[Sender | None]:
        """Yield `sender_if_used()`. If the outbox's file fails, log that and leave the block.

        Raises:
            OutboxLocked: The user has entries there. They will be delivered when the lock ends, so
                a listing would be short now, and a deletion would miss them.
        """
        sender = self.sender_if_used()
        try:
            yield sender
        except OutboxBroken as error:
            if isinstance(error, OutboxLocked) and sender and sender.holds(self._settings.scope):
                raise
            self._log_broken(error)

    def _write(self, batch: Batch) -> int:
        """Write straight to the backend where that is allowed and works, else to the outbox."""
        scope, raising = self._settings.scope, self._settings.on_error == "raise"
        failure = None
        if not self._must_queue():
            seconds = _SECONDS_BEFORE_RAISING if raising else _SECONDS_BEFORE_QUEUEING
            try:
                return self._state.write(scope, batch, deadlines.after(seconds))
            except BackendUnavailable as error:
                if raising:
                    raise
                failure = error
                tracing.degraded("queued")
                name = self._settings.backend.name
                self._state.log.failed(f"Turns for {name} go to the outbox", error)
        try:
            sender = self._sender = self._state.sender(self._settings.outbox)
            count = self._queue(sender, batch, failure)
        except OutboxBroken as error:
            self._log_broken(error)
            return self._write_without_outbox(batch)
        if raising:
            sender.deliver(scope, _SECONDS_BEFORE_RAISING, patient=False)
            sender.raise_refusal(scope)
        return count

    def _queue(self, sender: Sender, batch: Batch, failure: Exception | None) -> int:
        scope = self._settings.scope
        with suppress(OutboxLocked):
            return sender.send(scope, batch, failure)
        # A healthy store need not wait for the lock, unless earlier turns must reach it first.
        if not failure and self._settings.backend.deduplicates and not sender.holds(scope):
            with suppress(BackendError, InvalidInput):  # delivery will meet it again, and report it
                return self._state.write_within(scope, batch, _SECONDS_BEFORE_QUEUEING)
        return sender.spill(scope, batch, failure)

    def _must_queue(self) -> bool:
        if self._by_outbox or not self._sender:
            return self._by_outbox
        try:
            return self._sender.is_in_the_way(self._settings.scope)
        except OutboxLocked:
            return True
        except OutboxBroken as error:
            self._log_broken(error)
            return False

    def _write_without_outbox(self, batch: Batch) -> int:
        """Write to the backend with a longer deadline, since the outbox cannot save the turns."""
        batches = [batch]
        # Such a backend expects what the outbox sends: single turns, each with an id and a time.
        if not self._settings.backend.deduplicates:
            turns = [
                replace(turn, id=turn.id or seed(str(batch.received), place))
                for place, turn in enumerate(batch.turns)
            ]
            batches = [
                replace(batch, turns=(replace(t, at=t.at or batch.received),)) for t in turns
            ]
        deadline = deadlines.after(_SECONDS_BEFORE_RAISING)
        return sum(self._state.write(self._settings.scope, each, deadline) for each in batches)

    def _log_broken(self, error: OutboxBroken) -> None:
        self._state.log.failed(
            f"Going on without {self._settings.outbox}. Turns in it are not delivered or deleted",
            error,
        )

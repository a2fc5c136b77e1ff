"""Writes and recalls as a server makes them: on the request's thread, straight to the backend."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from integrations_common import Memory
from integrations_common.contract.errors import Erased
from integrations_common.contract.moments import Moment, made_at
from integrations_common.contract.types import Batch, Query, Recollection
from integrations_common.engine_support import deadlines, tracing, validation


@contextmanager
def unless_erased(memory: Memory, last_erasure: str | None) -> Iterator[None]:
    """Refuse a write whose client does not know of the user's last erasure."""
    with made_at(Moment.of_call()):  # from here on, the engine itself notices an erase
        found = None if last_erasure is None else memory.backend.last_erasure(memory.scope)
        if found and found[0] != last_erasure:
            raise Erased("The user was erased, perhaps after this write was made: see /v1/erasure.")
        yield


def receive(memory: Memory, batch: Batch) -> int:
    """Like `record`, but never by way of the outbox, so that only a commit is acknowledged."""
    batch = validation.admit_batch(batch, memory.redact)
    if not batch.turns:
        return 0
    with tracing.span("record", memory.backend, memory.scope):
        tracing.note_batch(batch)
        added = memory.backend.record(memory.scope, batch)
        tracing.note(added=added)
    return added


def answer(memory: Memory, query: Query, *, standing: bool = False) -> Recollection:
    """Like `search`, but with no circuit breaker, which one client could open for all."""
    asked = validation.admit_query(replace(query, shared=memory.shared), memory.redact)
    deadline = deadlines.after(memory.recall_timeout)
    if not standing and not (asked.text and asked.limit):
        return Recollection()
    with tracing.span("context" if standing else "recall", memory.backend, memory.scope):
        if standing:
            found = memory.backend.recollect(memory.scope, asked, deadline)
        else:
            found = Recollection(hits=tuple(memory.backend.recall(memory.scope, asked, deadline)))
        tracing.note_hits(found.hits)
    return found

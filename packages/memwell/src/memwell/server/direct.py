"""Writes and recalls as a server makes them: on the request's thread, straight to the backend."""

from integrations_common import Memory
from integrations_common.contract.types import Batch, Query, Recollection
from integrations_common.engine_support import deadlines, validation


def receive(memory: Memory, batch: Batch) -> int:
    """Like `record`, but never by way of the outbox, so that only a commit is acknowledged."""
    batch = validation.admit_batch(batch, memory.redact)
    return memory.backend.record(memory.scope, batch) if batch.turns else 0


def answer(memory: Memory, query: Query, *, standing: bool = False) -> Recollection:
    """Like `search`, but with no circuit breaker, which one client could open for all."""
    asked = validation.admit_query(query, memory.redact)
    deadline = deadlines.after(memory.recall_timeout)
    if standing:
        return memory.backend.recollect(memory.scope, asked, deadline)
    if not asked.text or not asked.limit:
        return Recollection()
    return Recollection(hits=tuple(memory.backend.recall(memory.scope, asked, deadline)))

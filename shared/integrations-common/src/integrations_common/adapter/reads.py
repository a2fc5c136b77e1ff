"""Reads that only a framework package needs, and that `Memory` therefore does not offer."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TypeVar

from integrations_common._runtime.deadlines import after, seconds_until
from integrations_common.contract.defaults import CONTEXT_HITS
from integrations_common.contract.errors import DeadlineExceeded
from integrations_common.contract.filters import Where
from integrations_common.contract.types import Recollection, Turn
from integrations_common.memory import Memory

T = TypeVar("T")

_SECONDS_BEFORE_PROBING = 0.25


def recollect(
    memory: Memory,
    query: str,
    limit: int = CONTEXT_HITS,
    *,
    conversation_id: str | None = None,
    exclude: Iterable[Turn] = (),
    now: datetime | None = None,
    where: Where | None = None,
) -> Recollection:
    """Return what `context` is made from, for a framework that has a block of its own."""
    wanted = memory._filter(where, None, None)
    return memory._access.recollect(query, limit, conversation_id, exclude, now, wanted)


def attempt(memory: Memory, read: Callable[[], T], default: T, timeout: float | None = None) -> T:
    """Run another read, such as `compaction`, like a recall: late or failed, it gives `default`."""
    return memory._access.attempt(read, default, timeout)


def queued(memory: Memory, conversation_id: str = "default") -> list[Turn]:
    """Return a conversation's turns that are still in the outbox, waiting or set aside."""
    sender = memory._access.sender_if_used()
    return sender.queued(memory.scope, conversation_id) if sender else []


def deliver(memory: Memory, timeout: float) -> None:
    """Wait for the user's queued turns to reach the backend, but do not sit out an outage.

    Raises:
        BackendError: A delivery failed, the backend answers nothing, or `timeout` ran out.
    """
    deadline = after(timeout)
    with memory._access.outbox() as sender:
        if not sender:
            return
        try:
            sender.deliver(memory.scope, min(timeout, _SECONDS_BEFORE_PROBING), patient=False)
        except DeadlineExceeded:
            # A backend that is only busy answers a search within the recall timeout.
            probe = min(memory.recall_timeout, seconds_until(deadline))
            if not attempt(memory, lambda: memory.search("ready", 1) is not None, False, probe):
                raise
            sender.deliver(memory.scope, seconds_until(deadline), patient=False)

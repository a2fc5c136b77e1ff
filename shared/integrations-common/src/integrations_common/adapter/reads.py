"""Reads that only a framework package needs, and that `Memory` therefore does not offer."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TypeVar

from integrations_common.contract.defaults import CONTEXT_HITS
from integrations_common.contract.types import Recollection, Turn
from integrations_common.memory import Memory

T = TypeVar("T")


def recollect(
    memory: Memory,
    query: str,
    limit: int = CONTEXT_HITS,
    *,
    conversation_id: str | None = None,
    exclude: Iterable[Turn] = (),
    now: datetime | None = None,
) -> Recollection:
    """Return what `context` is made from, for a framework that has a block of its own."""
    return memory._access.recollect(query, limit, conversation_id, exclude, now)


def attempt(memory: Memory, read: Callable[[], T], default: T, timeout: float | None = None) -> T:
    """Run another read, such as `compaction`, like a recall: late or failed, it gives `default`."""
    return memory._access.attempt(read, default, timeout)


def queued(memory: Memory, conversation_id: str = "default") -> list[Turn]:
    """Return a conversation's turns that are still in the outbox, waiting or set aside."""
    sender = memory._access.sender_if_used()
    return sender.queued(memory.scope, conversation_id) if sender else []

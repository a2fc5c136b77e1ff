"""What the parts of the backends' conformance suite share."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest

from integrations_common import Memory, Turn, Unsupported

Open = Callable[..., Memory]
START = datetime(2025, 3, 1, tzinfo=UTC)


def say(memory: Memory, *texts: str, conversation_id: str = "c1", day: int = 0) -> None:
    """Record the user's turns a minute apart, and flush."""
    times = (START + timedelta(days=day, minutes=minute) for minute in range(len(texts)))
    turns = [
        Turn("user", text, id=f"{day}-{at:%H%M}", at=at)
        for text, at in zip(texts, times, strict=True)
    ]
    memory.record(turns, conversation_id)
    memory.flush()


def found(memory: Memory, query: str) -> str:
    return "\n".join(hit.text for hit in memory.search(query))


def needs(memory: Memory, call: str, *arguments: Any) -> None:
    """Skip the rest of a test on a backend that lacks `call`, once it has said so."""
    if not memory.backend.supports(call):
        with pytest.raises(Unsupported, match="cannot"):
            getattr(memory, call)(*arguments)
        pytest.skip(f"{memory.backend.name} has no {call}, and says so")

"""What the model sees of a session: the turns since it last lost them, and what it was given.

That is noted in the metadata of the session's own turns. So it needs no file and no cleaning up,
holds no words, and goes with the conversation when that is deleted, expired or erased.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from integrations_common import Fact, Hit, Turn
from integrations_common.adapter import seed


@dataclass(slots=True)
class Window:
    turns: list[Turn] = field(default_factory=list)
    given: dict[str, str] = field(default_factory=dict)
    """For the id of each fact or hit, the `source_of` it."""
    introduced: bool = False
    """The persona and the standing rules were given."""

    @classmethod
    def of(cls, history: Iterable[Turn]) -> "Window":
        window = cls()
        for turn in history:
            noted = turn.metadata or {}
            if noted.get("emptied"):
                window = cls()
            window.turns.append(turn)
            window.given.update(noted.get("given", {}))
            window.introduced |= bool(noted.get("introduced"))
        return window


def source_of(memory: Fact | Hit) -> str:
    """Return a short name for the turn in which something was said."""
    return seed(memory.conversation_id, memory.turn_id)[:10]


def noting(
    given: Iterable[Fact | Hit] = (), *, introduced: bool = False, emptied: bool = False
) -> dict[str, Any]:
    """Return the metadata from which `Window.of` reads these."""
    ids = {memory.id: source_of(memory) for memory in given}
    noted = {"given": ids, "introduced": introduced, "emptied": emptied}
    return {key: value for key, value in noted.items() if value}

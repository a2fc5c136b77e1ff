"""Telling an agent that runs as another agent's tool from one that talks with the user.

Both get their input in the user's role, so only the tool call around the first shows who wrote it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from threading import Event

from integrations_common.contract.types import Turn

_call_ended: ContextVar[Event | None] = ContextVar("memwell_tool_call_ended", default=None)


@contextmanager
def calling_tool() -> Iterator[None]:
    """Wrap the framework's call of a tool. A `Chat` inside it records no words as the user's."""
    token = _call_ended.set(ended := Event())
    try:
        yield
    finally:
        ended.set()  # a task that the tool started keeps a copy of the variable
        _call_ended.reset(token)


def attributed(turn: Turn) -> Turn:
    """Return the turn, as the calling agent's words if it is input from inside a tool call."""
    ended = _call_ended.get()
    if turn.role != "user" or not ended or ended.is_set():
        return turn
    return replace(turn, relayed=True)

"""Storing a capture, and telling an agent's report from the user's words."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from integrations_common import Memory
from integrations_common.adapter.messages import text_of
from integrations_common.backends.attribution import TEAM_REPORT
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Batch, Turn
from integrations_common.engine_support import validation
from memwell.server import direct
from memwell.server.gateway.shapes import Capture, Message

# TDAM learns only from the user's slot, so open-multi-agent's adapter puts results there.
_REPORT = re.compile(TEAM_REPORT)


def store(memory: Memory, capture: Capture) -> int:
    """Store a capture durably, and return how many of its messages are now kept."""
    messages = capture.messages or [
        Message(role="user", content=capture.user_content),
        Message(role="assistant", content=capture.assistant_content),
    ]
    given = [
        _turn(message, capture.metadata)
        for message in messages
        if message.role in ("user", "assistant")
    ]
    cleaned = [validation.admit(turn, memory.redact) for turn in given]
    turns = [turn for turn in cleaned if turn.text.strip()]
    now = datetime.now(UTC)
    # The engine takes undated turns that repeat earlier ones for a replayed history. A single
    # exchange or a report is new, though: a team may return to what it once decided.
    if not capture.messages or any(turn.relayed for turn in turns):
        turns = [replace(turn, at=turn.at or now) for turn in turns]
    batch = Batch(capture.session_key, tuple(turns), now, namespace=memory.scope.namespace)
    direct.receive(memory, batch)
    return len(turns)


def _turn(message: Message, metadata: dict[str, Any] | None) -> Turn:
    text = text_of(message.content)
    # TDAM lets an id be used again for other text, which the engine would refuse.
    id = seed(message.id, message.role, text) if message.id else None
    at = datetime.fromtimestamp(message.timestamp / 1000, UTC) if message.timestamp else None
    if message.role != "user":
        return Turn("assistant", text, id, at=at, metadata=metadata)
    if report := _REPORT.match(text):
        # A result seldom reads like a fact about someone, so all of it is marked as one finding.
        finding, marked = text[report.end() :], {**(metadata or {}), "finding": True}
        return Turn("user", finding, id, report["agent"], at, marked, relayed=True)
    return Turn("user", text, id, at=at, metadata=metadata)

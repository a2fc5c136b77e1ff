"""Storing a capture, and telling an agent's report from the user's words."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from integrations_common import Memory
from integrations_common.adapter.messages import text_of
from integrations_common.backends.attribution import TEAM_REPORT
from integrations_common.contract.ids import fingerprint, seed
from integrations_common.contract.types import Batch, Entry, Mention, Turn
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
    given = [_turn(message) for message in messages if message.role in ("user", "assistant")]
    # Cleaned here, because a finding is a span of the text as it is stored.
    cleaned = [validation.admit(turn, memory.redact) for turn in given]
    turns = [turn for turn in cleaned if turn.text.strip()]
    now = datetime.now(UTC)
    if any(turn.relayed for turn in turns):
        # Restoring a snapshot reports each result again, so the words make the id.
        whole = seed(*map(fingerprint, turns))
        memory.restore(
            _entry(capture.session_key, turn, seed(whole, place), now)
            for place, turn in enumerate(turns)
        )
    else:
        if not capture.messages:  # one new exchange; undated, a repeat would pass for a replay
            turns = [replace(turn, at=now) for turn in turns]
        direct.receive(memory, Batch(capture.session_key, tuple(turns), now))
    return len(turns)


def _turn(message: Message) -> Turn:
    text = text_of(message.content)
    # TDAM lets an id be used again for other text, which the engine would refuse.
    id = seed(message.id, message.role, text) if message.id else None
    at = datetime.fromtimestamp(message.timestamp / 1000, UTC) if message.timestamp else None
    if message.role != "user":
        return Turn("assistant", text, id, at=at)
    if report := _REPORT.match(text):
        return Turn("user", text[report.end() :], id, report["agent"], at, relayed=True)
    return Turn("user", text, id, at=at)


def _entry(session_key: str, turn: Turn, id: str, now: datetime) -> Entry:
    """Make a report one fact of its agent's: a result seldom reads like a fact about someone."""
    finding = (Mention("", 0, len(turn.text)),) if turn.relayed else None
    dated = replace(turn, id=turn.id or id, at=turn.at or now)
    return Entry("turn", session_key, dated, mentions=finding)

"""Converting our turns to MemorySync's requests, and its rows to our facts and hits.

The service takes all text as the user's, and copies a turn's scalar metadata onto the facts that it
extracts. So whatever else must come back with a fact, such as the speaker, is sent as metadata.
"""

import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from integrations_common.backends import attribution
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Batch, Fact, Hit, Turn

PART_CHARACTERS = 16_000
"""The most that the vendor's own clients send as one turn."""

_OURS = "memwell_"
_TIME = TypeAdapter(datetime)


def requests_for(turn: Turn, batch: Batch) -> Iterator[dict[str, Any]]:
    """Yield the bodies for `add_turn`. They are the same at every attempt, from any machine."""
    common = {"role": "user", **labels(turn, batch.conversation_id)}
    # The service detects a resent turn partly by its time. So send only a time that the caller
    # gave: one that we filled in would differ when the turn is recorded again.
    if turn.at and turn.at != batch.received:
        common["occurred_at"] = turn.at.isoformat()
    for place, text in enumerate(texts(turn)):
        speaker = f"user@{seed(batch.conversation_id, turn.id, place)}"
        yield {**common, "text": text, "speaker": speaker}


def labels(turn: Turn, conversation_id: str | None) -> dict[str, Any]:
    """Return the `source` and `metadata` of a write."""
    given = {k: v for k, v in (turn.metadata or {}).items() if not k.startswith(_OURS)}
    ours = {
        "source": "agent" if turn.relayed else "user",
        "speaker": turn.speaker,
        "conversation": conversation_id,
        "turn": turn.id if conversation_id else None,
        "at": turn.at and turn.at.isoformat(),
    }
    session = {"session_id": conversation_id} if conversation_id else {}
    source = given.get("source")
    return {
        "source": source if source and isinstance(source, str) else "memwell",
        "metadata": session | given | {_OURS + k: v for k, v in ours.items() if v},
    }


def texts(turn: Turn) -> Iterator[str]:
    """Yield all of a turn in parts that the service takes, cut between sentences if possible."""
    opening = attribution.opening(turn)
    text, room, start = turn.text, PART_CHARACTERS - len(opening), 0
    while start < len(text):
        end = start + room
        if end < len(text):
            breaks = (text.rfind(mark, end - room // 4, end) for mark in ("\n", ". ", "。", " "))
            end = next((place + 1 for place in breaks if place > 0), end)
        if part := text[start:end].strip():
            yield opening + part
        start = end


def fact_of(row: object) -> Fact | None:
    """Read a row in any of the shapes that the vendor's clients accept. None if it has no text."""
    if not isinstance(row, dict):
        return None
    text = _first(row, str, "value", "text", "raw_text", "memory", "content")
    if not text:
        return None
    metadata = _first(row, dict, "metadata") or {}
    agent, text = attribution.split(text)
    id = _first(row, int | str, "id", "memory_id")
    return Fact(
        id=seed(text) if id is None else str(id).removeprefix("m_"),
        text=text.strip(),
        at=_time(_ours(metadata, "at") or row.get("created_at")),
        turn_id=_ours(metadata, "turn"),
        conversation_id=_ours(metadata, "conversation"),
        speaker=_ours(metadata, "speaker") or agent,
        source="agent" if agent or _ours(metadata, "source") == "agent" else "user",
        metadata={k: v for k, v in metadata.items() if not k.startswith(_OURS)},
    )


def hit_of(row: Any) -> Hit | None:
    """Read a query's row. One with no score gets 0, so that it passes no threshold."""
    if not (fact := fact_of(row)):
        return None
    score = _first(row, int | float, "score", "similarity", "relevance") or 0
    return Hit(
        id=fact.id,
        kind="fact",
        text=fact.text,
        score=float(min(max(score, 0), 1)) if math.isfinite(score) else 0.0,
        at=fact.at,
        conversation_id=fact.conversation_id,
        turn_id=fact.turn_id,
        speaker=fact.speaker,
        source=fact.source,
        metadata=fact.metadata,
    )


def _first(row: Mapping[str, Any], kind: Any, *keys: str) -> Any:
    values = (row.get(key) for key in keys)
    return next((v for v in values if isinstance(v, kind) and str(v).strip()), None)


def _ours(metadata: Mapping[str, Any], name: str) -> str | None:
    value: str | None = _first(metadata, str, _OURS + name)
    return value


def _time(value: object) -> datetime | None:
    try:
        at = _TIME.validate_python(value)
    except ValidationError:
        return None
    return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)

"""Idempotency seeds: how a replay is told from a real repeat."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.types import Batch, Turn


def seed(*parts: str | int | None) -> str:
    """Return 32 hex digits that are the same for the same parts, in any process."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()


def fingerprint(turn: Turn) -> str:
    """Identify what was said and by whom, without keeping the words."""
    return seed(turn.role, turn.speaker, turn.text)


class Ledger(Protocol):
    """The fingerprints that one conversation already holds."""

    def by_id(self, turn_id: str) -> str | None: ...

    def first(self, count: int) -> list[str]: ...

    def last(self, count: int) -> list[str]:
        """Return the last `count`, oldest first."""

    def size(self) -> int: ...


def new_turns(batch: Batch, ledger: Ledger) -> list[tuple[Turn, str]]:
    """Return the turns that are no replay, each with an id and a time, and their fingerprints.

    Raises:
        InvalidInput: An id is already taken by other text.
    """
    prints = [fingerprint(turn) for turn in batch.turns]
    bare = [turn.id is None and turn.at is None for turn in batch.turns]
    replayed = _replayed(prints, ledger) if any(bare) else 0
    size = ledger.size() if any(bare) else 0
    occurrences: Counter[tuple[str, str]] = Counter()
    new: dict[str, tuple[Turn, str]] = {}
    for place, (turn, mark) in enumerate(zip(batch.turns, prints, strict=True)):
        if turn.id is not None:
            turn_id = turn.id
        elif turn.at is not None:
            key = (mark, turn.at.isoformat())
            occurrences[key] += 1
            turn_id = seed(*key, occurrences[key])
        elif place < replayed:
            continue
        else:
            turn_id = seed(mark, size + len(new))
        known = new[turn_id][1] if turn_id in new else ledger.by_id(turn_id)
        if known is None:
            new[turn_id] = (replace(turn, id=turn_id, at=turn.at or batch.received), mark)
        elif known != mark:
            raise InvalidInput(
                f"Turn id {turn_id!r} is already used in conversation {batch.conversation_id!r} "
                "for other text, or by another role or speaker. Give each turn its own id."
            )
    return list(new.values())


def _replayed(prints: Sequence[str], ledger: Ledger) -> int:
    """Count the leading turns that repeat the conversation's end or, for two or more, its start."""
    start, end = ledger.first(len(prints)), ledger.last(len(prints))
    same = next((n for n, mark in enumerate(start) if mark != prints[n]), len(start))
    if 2 <= same < len(start):
        # A history with a message edited or regenerated. What follows may have come before, too.
        later = end[-max(ledger.size() - same, 1) :]
        same += _overlap(later, prints[same:])
    return max(same if same >= 2 else 0, _overlap(end, prints))


def _overlap(end: Sequence[str], prints: Sequence[str]) -> int:
    """Return the length of the longest suffix of `end` that `prints` starts with."""
    text = [*prints, None, *end]
    # The prefix function keeps this linear when a long batch repeats one turn.
    border = [0] * len(text)
    for place in range(1, len(text)):
        length = border[place - 1]
        while length and text[place] != text[length]:
            length = border[length - 1]
        border[place] = length + (text[place] == text[length])
    return border[-1]

"""Turn ids, and how a replay is told from a real repeat.

A replay is a turn that is sent again, as after a retry, and must be stored only once. A real repeat
is the user saying "yes" a second time, and both turns must be stored.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.types import Batch, Turn


def seed(*parts: str | int | None) -> str:
    """Return 32 hex digits that are the same for the same parts, in any process."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()


def fingerprint(turn: Turn) -> str:
    """Return a hash of the turn's role, speaker and text."""
    return seed(turn.role, turn.speaker, turn.text)


class Ledger(Protocol):
    """The fingerprints that one conversation already holds."""

    def by_id(self, turn_id: str) -> str | None: ...

    def first(self, count: int) -> list[str]: ...

    def last(self, count: int) -> list[str]:
        """Return the last `count`, oldest first."""

    def size(self) -> int: ...


def new_turns(batch: Batch, ledger: Ledger, *, by_call: bool = False) -> list[tuple[Turn, str]]:
    """Return the turns that are not replays, each with an id and a time, and their fingerprints.

    A turn that has neither an id nor a time gets an id from its place in the conversation. With
    `by_call`, the id comes from the batch's id and the turn's place in the batch. A resent batch is
    then recognised even if other turns were recorded in between.

    Raises:
        InvalidInput: An id is already taken by other text.
    """
    prints = [fingerprint(turn) for turn in batch.turns]
    bare = [turn.id is None and turn.at is None for turn in batch.turns]
    replayed = _replayed(prints, ledger) if any(bare) else 0
    size = ledger.size() if any(bare) and not by_call else 0
    if by_call and any(bare[replayed:]):
        last = len(bare) - 1 - bare[::-1].index(True)
        if ledger.by_id(seed(prints[last], batch.id, last)):
            replayed = len(bare)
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
            turn_id = seed(mark, batch.id, place) if by_call else seed(mark, size + len(new))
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
    """Count the turns at the start of a batch that the conversation already has.

    If the conversation is A B C, the batch C D repeats its end, and the count is 1. The batch A B X
    repeats its start, and the count is 2. A repeated start counts only from two turns on.
    """
    start, end = ledger.first(len(prints)), ledger.last(len(prints))
    same = next((n for n, mark in enumerate(start) if mark != prints[n]), len(start))
    if 2 <= same < len(start):
        # The whole history was sent again, with one message edited or regenerated. The turns from
        # that message on may also have been stored by an earlier call.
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


class KnownPrints(NamedTuple):
    """A ledger that knows only the order of some fingerprints, and no ids."""

    prints: Sequence[str] = ()

    def by_id(self, turn_id: str) -> None:
        return None

    def first(self, count: int) -> list[str]:
        return list(self.prints[:count])

    def last(self, count: int) -> list[str]:
        return list(self.prints[-count:])

    def size(self) -> int:
        return len(self.prints)

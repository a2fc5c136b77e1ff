"""Recalled memories as the items of ChatDev's Related Memories block.

ChatDev sorts the items anew, mostly by age. So lines that must be read together, such as a
statement and a later one on the same subject, share one item.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, zip_longest

from runtime.node.agent.memory.memory_base import MemoryItem

from chatdev_memorysync.markers import defused
from integrations_common import Hit
from integrations_common.adapter import Note, Recollection, excerpt, notes_in

ITEM_CHARACTERS = 800
"""The most of one memory that is shown. ChatDev puts an item into the prompt whole."""
PERSONA_CHARACTERS = 1400

_BETWEEN_SENTENCES = re.compile(r"\n+|(?<=[.!?])\s+|(?<=[。！？])")


def items_of(
    found: Recollection, query: str, in_hand: Iterable[str], top_k: int, threshold: float
) -> list[MemoryItem]:
    """Return at most `top_k` items: the persona as one, then the best hits.

    ChatDev passes both limits on, and enforces neither. No sentence is shown twice, and none that
    the node already has `in_hand`.
    """
    shown = _Shown(query, in_hand)
    persona: list[Note] = []
    # "Answer in French" matches no query, so it has no score with which to pass a threshold.
    for fact in found.standing if threshold <= 0 else ():
        room = PERSONA_CHARACTERS - sum(len(note.text) for note in persona)
        if len(fact.text) <= room:
            persona += shown.add(notes_in(found, fact, query))
    items = [_item("persona", persona, {"score": 0.0}, None)] if persona else []
    places = max(top_k - len(items), 1)
    for hit in _users_and_others_in_turn([hit for hit in found.hits if hit.score >= threshold]):
        if places and (notes := shown.add(notes_in(found, hit, query))):
            places -= 1
            if len(items) == top_k:  # the only place is the persona's, so the best hit shares it
                items, notes = [], [*persona, *notes]
            at = hit.at.timestamp() if hit.at else None
            items.append(_item(hit.id, notes, {**hit.metadata, "score": hit.score}, at))
    return items


def _users_and_others_in_turn(hits: list[Hit]) -> Iterable[Hit]:
    """Agents write far more than their user does, and must not take every place."""
    if not hits:
        return []
    sides = [[hit for hit in hits if (hit.source == "user") is side] for side in (True, False)]
    sides.sort(key=lambda side: hits[0] not in side)
    return filter(None, chain.from_iterable(zip_longest(*sides)))


def _item(id: str, notes: list[Note], metadata: dict[str, object], at: float | None) -> MemoryItem:
    lines = (defused(str(note)) for note in notes)
    return MemoryItem(id, "\n   ".join(lines), metadata, timestamp=at)


class _Shown:
    """The sentences that the model will read anyway."""

    def __init__(self, query: str, in_hand: Iterable[str]) -> None:
        self._query = query
        self._keys = {key for text in in_hand for key in _sentences(text)}

    def add(self, notes: Iterable[Note]) -> list[Note]:
        """Return the notes, the oldest first, each without the sentences that are shown already."""
        added = []
        for note in notes:
            sentences = _sentences(note.text)
            if new := [text for key, text in sentences.items() if key not in self._keys]:
                text = note.text if len(new) == len(sentences) else " ".join(new)
                added.append(replace(note, text=excerpt(text, self._query, ITEM_CHARACTERS)))
                self._keys.update(_sentences(added[-1].text))
        return sorted(added, key=lambda note: note.at.timestamp() if note.at else 0)


def _sentences(text: str) -> dict[str, str]:
    """Return each sentence under a key that ignores case, spacing and the full stop."""
    parts = (part.strip() for part in _BETWEEN_SENTENCES.split(text))
    return {" ".join(part.casefold().split()).rstrip(".!"): part for part in parts if part}

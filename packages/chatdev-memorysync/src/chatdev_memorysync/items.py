"""Recalled memories as the items of ChatDev's Related Memories block."""

from collections.abc import Iterator
from dataclasses import replace

from runtime.node.agent.memory.memory_base import MemoryItem

from chatdev_memorysync.markers import defused
from integrations_common import Fact, Hit
from integrations_common.adapter import Note, Recollection, excerpt, note_of, notes_of

ITEM_CHARACTERS = 800
"""ChatDev puts an item into the prompt whole, however long."""


def items_of(found: Recollection, query: str, top_k: int, threshold: float) -> list[MemoryItem]:
    """Return the best `top_k`. ChatDev passes both limits on, and enforces neither."""
    items: dict[tuple[str, str], MemoryItem] = {}
    for memory, score, note in _candidates(found, query):
        if score >= threshold:
            line = str(replace(note, text=excerpt(note.text, query, ITEM_CHARACTERS)))
            item = MemoryItem(
                id=memory.id,
                content_summary=defused(line),
                metadata={**memory.metadata, "score": score},
                timestamp=note.at.timestamp() if note.at else None,
            )
            items.setdefault((note.who, note.text.strip().casefold()), item)
    return list(items.values())[:top_k]


def _candidates(found: Recollection, query: str) -> Iterator[tuple[Hit | Fact, float, Note]]:
    for hit in found.hits:
        for note in notes_of(hit, query):
            yield hit, hit.score, note
    # "Answer in French" matches no query, so standing facts take the places that are left.
    for fact in found.standing:
        yield fact, 0.0, note_of(fact)

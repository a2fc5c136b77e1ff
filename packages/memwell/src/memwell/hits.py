"""Turning the index's matches into hits."""

import json
from dataclasses import replace

from integrations_common.text import excerpt
from integrations_common.types import Fact, Hit, Outdated
from memwell.search.index import Match
from memwell.store import entries, mentions
from memwell.store.database import Transaction, from_micros
from memwell.store.entries import Stored
from memwell.store.mentions import Span

PASSAGE_CHARACTERS = 8000
"""A longer turn comes back as the passage that matches best. `history` has all of it."""

_LONGEST_CHAIN = 50


def hits_of(tx: Transaction, owner: str, matches: list[Match], query: str) -> list[Hit]:
    found = entries.by_number(tx, owner, [match.n for match in matches])
    spans = mentions.by_entry(tx, owner, [n for n, entry in found.items() if entry.role == "user"])
    hits: dict[str, Hit] = {}
    for n, score in matches:
        if (entry := found.get(n)) and entry.text:  # else it was deleted a moment ago
            outdated = tuple(
                Outdated(span.text, from_micros(span.ended_at), _successor(tx, owner, span))
                for span in spans[n]
                if span.ended_at is not None
            )
            hit = _hit(entry, spans[n], float(score), query, outdated)
            hits.setdefault(hit.id, hit)
    return _present_first(list(hits.values()))


def _hit(
    entry: Stored, spans: list[Span], score: float, query: str, outdated: tuple[Outdated, ...]
) -> Hit:
    fact = mentions.whole_fact(entry.text, spans)
    return Hit(
        id=fact or entry.id,
        kind="fact" if fact or entry.kind != "turn" else "turn",
        text=excerpt(entry.text, query, PASSAGE_CHARACTERS),
        score=score,
        at=from_micros(entry.at),
        conversation_id=entry.conversation_id,
        turn_id=None if entry.kind == "note" else entry.turn_id,
        role=entry.role,
        speaker=entry.speaker,
        source="user" if entry.role == "user" and not entry.relayed else "agent",
        metadata=json.loads(entry.metadata) if entry.metadata else {},
        outdated=outdated,
    )


def _successor(tx: Transaction, owner: str, span: Span) -> Fact | None:
    """Follow what ended this fact, and what ended that, to the one that holds now."""
    id = span.ended_by
    for _ in range(_LONGEST_CHAIN):
        if id is None or not (found := mentions.facts(tx, owner, [id])):
            break
        if found[0].superseded_at is None:
            return found[0]
        id = found[0].superseded_by
    return None


def _present_first(hits: list[Hit]) -> list[Hit]:
    """Keep a superseded fact from outranking the one that replaced it."""
    if not any(hit.outdated for hit in hits):
        return hits
    scores = {(hit.conversation_id, hit.turn_id or hit.id): hit.score for hit in hits}

    def capped(hit: Hit) -> Hit:
        now = hit.outdated[0].now if hit.outdated and hit.kind == "fact" else None
        ceiling = scores.get((now.conversation_id, now.turn_id or now.id)) if now else None
        return hit if ceiling is None else replace(hit, score=min(hit.score, ceiling * 0.99))

    return sorted(map(capped, hits), key=lambda hit: -hit.score)

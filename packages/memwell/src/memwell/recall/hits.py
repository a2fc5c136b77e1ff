"""Turning the index's matches into hits."""

import json
import re
from dataclasses import replace

from integrations_common.contract.filters import Filter
from integrations_common.contract.types import Fact, Hit, Outdated, Query
from integrations_common.prompt.excerpts import excerpt
from integrations_common.prompt.tense import asks_about_past
from memwell.facts.echoes import echoes_of
from memwell.recall.index.terms import content_words
from memwell.recall.search import Match
from memwell.store import entries, mentions
from memwell.store.cache import UserCache
from memwell.store.database import Transaction, from_micros
from memwell.store.entries import Stored
from memwell.store.mentions import StoredMention
from memwell.store.users import User

PASSAGE_CHARACTERS = 8000
"""A longer turn comes back as the passage that matches best. `history` has all of it."""

_LONGEST_CHAIN = 50
_NAME = re.compile(r"(?<=\w )[A-Z]\w+|\d+")


def hits_of(
    tx: Transaction, user: User, cache: UserCache, matches: list[Match], query: Query
) -> list[Hit]:
    """Return the hits, best first. A fact takes the rank of the one that it superseded."""
    hits = _read(tx, user, cache, dict(matches), query)
    replaced = {hit.id: now for hit in hits if (now := _replacement(hit, query.text))}
    if not replaced:
        return hits
    scores: dict[int, float] = {}
    for hit in hits:
        if now := replaced.get(hit.id):
            [first] = mentions.of_fact(tx, user.owner, now.id, limit=1)
            scores.setdefault(first.n, hit.score)
    lowered = [replace(h, score=h.score * 0.99) if h.id in replaced else h for h in hits]
    lifted = _read(tx, user, cache, scores, query)
    ranked: dict[str, Hit] = {}
    for hit in sorted(lifted + lowered, key=lambda h: -h.score):
        ranked.setdefault(hit.id, hit)
    return list(ranked.values())[: query.limit]


def _replacement(hit: Hit, query: str) -> Fact | None:
    """Return what holds now, if the hit was found for outdated words and the past is not meant."""
    if not hit.outdated or asks_about_past(query):
        return None
    for old in hit.outdated:
        if old.now is None or any(name.lower() in query.lower() for name in _names_gone(old)):
            continue
        rest, asked = hit.text.replace(old.text, ""), _stems(query)
        here, elsewhere = len(asked & _stems(old.text)), len(asked & _stems(rest))
        if (here, len(old.text)) >= (elsewhere, len(rest)):
            return old.now
    return None


def _stems(text: str) -> set[str]:
    return {stem for _, stem in content_words(text)}


def _read(
    tx: Transaction, user: User, cache: UserCache, scores: dict[int, float], query: Query
) -> list[Hit]:
    owner = user.owner
    found = entries.by_number(tx, owner, list(scores))
    spans = mentions.by_entry(tx, owner, [n for n, entry in found.items() if entry.role == "user"])
    has_replies = any(entry.role != "user" for entry in found.values())
    echoes = echoes_of(cache, tx, user) if has_replies else None
    hits: dict[str, Hit] = {}
    for n, score in scores.items():
        if (entry := found.get(n)) and entry.text:  # else it was deleted a moment ago
            outdated = tuple(_outdated(tx, owner, s) for s in spans[n] if s.ended_at is not None)
            text = excerpt(entry.text, query.text, PASSAGE_CHARACTERS)
            if echoes and entry.role != "user":
                for sentence, span in echoes.within(tx, owner, text, entry.at):
                    outdated += (replace(_outdated(tx, owner, span), text=sentence),)
            hit = _hit(entry, spans[n], float(score), text, outdated)
            if matching := _within(query.filter, hit):
                hits.setdefault(hit.id, matching)
    return list(hits.values())


def _within(filter: Filter | None, hit: Hit) -> Hit | None:
    """Apply `where` to what did not come from the index, such as the fact that holds now."""
    if filter is None:
        return hit
    if not filter.matches_metadata(hit.metadata):
        return None
    outdated = tuple(
        replace(old, now=None) if old.now and not filter.matches_metadata(old.now.metadata) else old
        for old in hit.outdated
    )
    return replace(hit, outdated=outdated) if outdated else hit


def _hit(
    entry: Stored,
    spans: list[StoredMention],
    score: float,
    text: str,
    outdated: tuple[Outdated, ...],
) -> Hit:
    fact = mentions.whole_fact(entry.text, spans)
    return Hit(
        id=fact or entry.id,
        kind="fact" if fact or entry.kind != "turn" else "turn",
        text=text,
        score=score,
        at=from_micros(entry.at),
        conversation_id=entry.conversation_id,
        turn_id=None if entry.kind == "note" else entry.turn_id,
        role=entry.role,
        speaker=entry.speaker,
        source="user" if entry.role == "user" and not entry.relayed else "agent",
        metadata=json.loads(entry.metadata) if entry.metadata else {},
        outdated=outdated,
        namespace=entry.namespace,
    )


def _outdated(tx: Transaction, owner: str, span: StoredMention) -> Outdated:
    return Outdated(span.text, from_micros(span.ended_at or 0), _successor(tx, owner, span))


def _names_gone(old: Outdated) -> list[str]:
    return [name for name in _NAME.findall(old.text) if not old.now or name not in old.now.text]


def _successor(tx: Transaction, owner: str, span: StoredMention) -> Fact | None:
    """Follow what ended this fact, and what ended that, to the one that holds now."""
    id = span.ended_by
    for _ in range(_LONGEST_CHAIN):
        if id is None or not (found := mentions.facts(tx, owner, [id])):
            break
        if found[0].superseded_at is None:
            return found[0]
        id = found[0].superseded_by
    return None

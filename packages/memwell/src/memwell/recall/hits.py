"""Turning the index's matches into hits."""

import json
import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from integrations_common.contract.filters import Filter
from integrations_common.contract.types import Fact, Hit, Outdated, Query, source_of
from integrations_common.prompt.excerpts import excerpt
from integrations_common.prompt.tense import asks_about_past
from memwell.facts.echoes import echoes_of
from memwell.recall.index.terms import content_words
from memwell.store import entries, mentions
from memwell.store.cache import UserCache
from memwell.store.database import Transaction, from_micros
from memwell.store.entries import Stored
from memwell.store.mentions import StoredMention
from memwell.store.users import User

T = TypeVar("T")

PASSAGE_CHARACTERS = 8000
"""A longer turn comes back as the passage that matches best. `history` has all of it."""

_NAME = re.compile(r"(?<=\w )[A-Z]\w+|\d+")


class HitReader:
    """Reads entries as hits for one query, each from the store only once."""

    def __init__(self, tx: Transaction, user: User, cache: UserCache, query: Query) -> None:
        self._tx, self._user, self._cache = tx, user, cache
        self.query = query
        self._read: dict[int, Hit] = {}
        self._facts: dict[int, list[str]] = {}
        self._by_id: dict[str, Fact | None] = {}

    def ranked(self, scores: dict[int, float]) -> dict[int, Hit]:
        """Return the hits by entry number, best first.

        If a hit is outdated ("I live in Leeds"), the fact that replaced it ("I moved to York") is
        ranked just above it.
        """
        hits = self.read(scores)
        lifted: dict[int, float] = {}
        for n, hit in hits.items():
            if now := _replacement(hit, self.query.text):
                [first] = mentions.of_fact(self._tx, self._user.owner, now.id, limit=1)
                lifted.setdefault(first.n, max(hit.score, scores.get(first.n, 0)))
                lifted.setdefault(n, hit.score * 0.99)
        if not lifted:
            return hits
        best_first = sorted((scores | lifted).items(), key=lambda pair: -pair[1])
        return dict(islice(self.read(dict(best_first)).items(), self.query.limit))

    def read(self, scores: dict[int, float], *, distinct: bool = True) -> dict[int, Hit]:
        """Return the hits by entry number, in the order given.

        If `distinct`, a fact that was stated several times gives one hit: its latest statement, at
        the best rank of any of them. The latest is used because a user may choose A, then B, then A
        again, and the first statement of A would look older than B.
        """
        if unread := [n for n in scores if n not in self._read]:
            self._read_entries(unread, scores)
        chosen: dict[object, tuple[int, float]] = {}
        for n, score in scores.items():
            if hit := self._read.get(n):
                other, best = chosen.setdefault(hit.id if distinct else n, (n, score))
                at = self._read[other].at
                if other != n and hit.at and at and (hit.at, n) > (at, other):
                    chosen[hit.id] = n, best
        hits = ((n, self._read[n], score) for n, score in chosen.values())
        return {n: hit if hit.score == s else replace(hit, score=s) for n, hit, s in hits}

    def facts_in(self, n: int) -> list[str]:
        """Return the text of each current fact in entry `n`, which must have been read already."""
        return self._facts[n]

    def last_mentions(self, facts: tuple[Fact, ...]) -> list[tuple[Fact, int, int]]:
        """Give each fact with the number and the length of the entry that last stated it."""
        tx, user = self._tx, self._user

        def make() -> list[tuple[Fact, int, int]]:
            last = [mentions.of_fact(tx, user.owner, fact.id)[-1].n for fact in facts]
            found = entries.by_number(tx, user.owner, last)
            return [(fact, n, len(found[n].text)) for fact, n in zip(facts, last, strict=True)]

        return self.cached("persona's entries", tuple(fact.id for fact in facts), make)

    def cached(self, name: str, stamp: Hashable, make: Callable[[], T]) -> T:
        """Return `make()`, kept until `stamp` changes, a fact changes, or text is deleted."""
        user = self._user
        stamp = (user.epoch, user.model, user.facts_seq, user.forgot_seq, stamp)
        return self._cache.derived(user.owner, name, stamp, make)

    def _read_entries(self, numbers: list[int], scores: dict[int, float]) -> None:
        tx, owner = self._tx, self._user.owner
        found = entries.by_number(tx, owner, numbers)
        every = mentions.by_entry(
            tx, owner, [n for n, each in found.items() if each.role == "user"], every=True
        )
        spans = {n: [s for s in every[n] if s.status == mentions.HOLDS] for n in found}
        has_replies = any(entry.role != "user" for entry in found.values())
        echoes = echoes_of(self._cache, tx, self._user) if has_replies else None
        for n, entry in found.items():
            if not entry.text.strip():  # it was deleted a moment ago, or all of it is withheld
                continue
            outdated = tuple(self._outdated(s) for s in spans[n] if s.ended_at is not None)
            text = excerpt(entry.text, self.query.text, PASSAGE_CHARACTERS)
            text = " ".join(text.split()) if entry.said else text
            if echoes and entry.role != "user":
                for sentence, span in echoes.within(tx, owner, text, entry.at):
                    outdated += (replace(self._outdated(span), text=sentence),)
            self._facts[n] = [span.text for span in spans[n] if span.ended_at is None]
            hit = _hit(entry, spans[n], float(scores[n]), text, outdated)
            if any(span.status == mentions.MARK and span.kind == "pretend" for span in every[n]):
                hit = replace(hit, in_role=not spans[n])
            if matching := _within(self.query.filter, hit):
                self._read[n] = matching

    def _outdated(self, span: StoredMention) -> Outdated:
        """Give an ended statement with the fact that holds now, however many came between."""
        now = self._fact(span.ended_by)
        if now and now.superseded_at:
            tx, owner = self._tx, self._user.owner
            lasts = self.cached("last facts", (), lambda: _lasts(mentions.endings(tx, owner)))
            now = self._fact(lasts.get(now.id))
        holds = now is not None and now.superseded_at is None
        return Outdated(span.text, from_micros(span.ended_at or 0), now if holds else None)

    def _fact(self, id: str | None) -> Fact | None:
        if id and id not in self._by_id:
            self._by_id[id] = next(iter(mentions.facts(self._tx, self._user.owner, [id])), None)
        return self._by_id[id] if id else None


def _lasts(ended_by: dict[str, str]) -> dict[str, str]:
    """Map each ended fact to the end of its chain of replacements. A circle ends anywhere."""
    lasts: dict[str, str] = {}
    for fact in list(ended_by):
        chain = []
        while fact in ended_by:
            chain.append(fact)
            fact = ended_by.pop(fact)
        lasts |= dict.fromkeys(chain, lasts.get(fact, fact))
    return lasts


def _replacement(hit: Hit, query: str) -> Fact | None:
    """Return the fact that replaced a hit's outdated words, if the query matched those words.

    Return None if the query asks about the past, or names the old value.
    """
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


def _within(filter: Filter | None, hit: Hit) -> Hit | None:
    """Apply the filter's `where` to a hit, and to the facts that replaced its outdated words.

    The index is filtered already, but a replacing fact does not come from the index.
    """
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
        source=source_of(entry.relayed, entry.speaker) if entry.role == "user" else "agent",
        metadata=json.loads(entry.metadata) if entry.metadata else {},
        outdated=outdated,
        namespace=entry.namespace,
        place=None if entry.kind == "note" else entry.place,
    )


def _names_gone(old: Outdated) -> list[str]:
    return [name for name in _NAME.findall(old.text) if not old.now or name not in old.now.text]

"""Gathering the links of one block: the updates, questions and sequels of its hits."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from integrations_common.contract.types import Fact, Hit, Link
from integrations_common.prompt.askings import is_denial, is_question
from integrations_common.prompt.words import subject_words
from memwell.recall.hits import HitReader
from memwell.recall.index.entries import Entries, Visibility
from memwell.recall.links.exchanges import Exchanges
from memwell.recall.links.hops import second_hop
from memwell.recall.links.updates import Statement, Updates
from memwell.recall.query import ParsedQuery
from memwell.text.words import analyse

_LEADING_HITS, _LEADING_SCORE = 3, 0.03
"""Only so many hits get sequels, and only if they have this score."""
_REPLY, _OUTCOME, _REST, _HOP = 0.3, 0.6, 0.2, 0.06
"""The scores of a reply, an outcome, the rest of a chat and a hop, as shares of their hit's."""
_STATEMENT_CHARACTERS, _MOSTLY_A_QUESTION, _ONE_CHANGE = 240, 160, 200
_CHANGE_IN_PASSING = 600
"""In characters. In a longer turn, a word such as "moved" is likely part of pasted material."""
_ROUNDS = 3
"""An update may have an update of its own, and so on."""

_Kind = Literal["update", "question", "sequel"]
_Wish = tuple[_Kind, str, int, float]
"""A link whose turn is not read yet: (kind, id of the hit or fact it belongs to, slot, score)."""


class Linker:
    def __init__(
        self, entries: Entries, view: Visibility, query: ParsedQuery, reader: HitReader
    ) -> None:
        self._entries, self._view, self._query, self._reader = entries, view, query, reader
        self._exchanges = Exchanges(entries, view)
        self._updates = Updates(entries, view, query.latest)
        self._asked = frozenset(query.terms)
        self._known: set[int] = set()
        self._scores: dict[str, float] = {}
        self._links: list[Link] = []

    def links(self, hits: dict[int, Hit], persona: tuple[Fact, ...]) -> list[Link]:
        """Return the links of the persona's facts and of `hits`, which are by entry number."""
        new = {self._slot(n): hit for n, hit in hits.items()}
        matches = np.array([*new], np.intp)
        self._known.update(new)
        self._scores.update((hit.id, hit.score) for hit in hits.values())
        new |= self._add(self._sequels(new))
        if persona:
            # The persona's updates are cached. They seldom change during a conversation, because
            # the conversation's own turns are excluded from the search.
            stamp = (tuple(fact.id for fact in persona), self._updates.state())
            found = self._reader.cached("persona's updates", stamp, partial(self._later, persona))
            news = self._add(("update", id, self._slot(n), 0) for id, n in found)
            self._add(self._questions(news))
        for _ in range(_ROUNDS):
            asked = self._add(self._questions(new))
            new |= asked | self._add(self._questions(asked))
            statements = [each for pair in new.items() for each in self._statements(*pair)]
            later = self._updates.of([statement for _, statement in statements], matches)
            new = self._add(
                ("update", id, slot, self._scores.get(id, 0) * self._updates.tells_of_change(slot))
                for (id, _), slot in zip(statements, later, strict=True)
                if slot
            )
            # An update is already the latest statement on its subject, so most need no further
            # search. But a short one that tells of a change ("I went from A to B") brings up a new
            # subject, B, which may have an update of its own.
            settled = {
                slot: hit
                for slot, hit in new.items()
                if not self._updates.tells_of_change(slot) or len(hit.text) > _ONE_CHANGE
            }
            self._add(self._questions(settled))
            if not (new := {slot: hit for slot, hit in new.items() if slot not in settled}):
                break
        return self._links

    def _later(self, persona: tuple[Fact, ...]) -> list[tuple[str, int]]:
        """Return the id of each fact that has an update, with that entry's number."""
        statements = [
            Statement(self._slot(n), fact.text, 2 * len(fact.text) > size, standing=True)
            for fact, n, size in self._reader.last_mentions(persona)
        ]
        slots = zip(persona, self._updates.of(statements), strict=True)
        found = [(fact.id, int(self._entries.n[slot])) for fact, slot in slots if slot]
        hits = self._reader.read({n: 0.0 for _, n in found}, distinct=False)
        return [(id, n) for id, n in found if n in hits and self._is_news(n, hits[n])]

    def _is_news(self, n: int, hit: Hit) -> bool:
        """A persona's update is in every prompt, so a task or a question on its subject is none."""
        if self._reader.facts_in(n):
            return True
        if self._updates.tells_of_change(self._slot(n)):
            return len(hit.text) <= _CHANGE_IN_PASSING
        return len(hit.text) <= _ONE_CHANGE and not hit.text.rstrip().endswith("?")

    def _questions(self, hits: dict[int, Hit]) -> Iterable[_Wish]:
        for slot, hit in hits.items():
            yield "question", hit.id, self._exchanges.question_of(slot, hit), 0

    def _sequels(self, hits: dict[int, Hit]) -> Iterable[_Wish]:
        for rank, (slot, hit) in enumerate(hits.items()):
            if rank >= _LEADING_HITS or hit.score < _LEADING_SCORE:
                return
            for other in self._exchanges.followed_by(slot):
                yield "sequel", hit.id, other, _REST * hit.score
            if hit.kind == "turn":
                # A long turn is clear without its reply, so that reply scores low unless the query
                # asks what was replied.
                wanted = len(hit.text) <= _MOSTLY_A_QUESTION or self._query.cues["asks_reply"]
                share = _REPLY if wanted else _REPLY / 20
                yield "sequel", hit.id, self._exchanges.reply_to(slot), share * hit.score
            yield "sequel", hit.id, self._exchanges.outcome_of(slot), _OUTCOME * hit.score
            if rank < 2 and hit.role == "user" and len(hit.text) <= _STATEMENT_CHARACTERS:
                for other in second_hop(self._entries, self._view, self._query, slot, hit.text):
                    yield "sequel", hit.id, other, _HOP * hit.score

    def _statements(self, slot: int, hit: Hit) -> Iterable[tuple[str, Statement]]:
        """Yield what a hit states: its opening and, in a long turn, a fact that the query names."""
        if hit.role != "user" or is_question(hit.text):
            return
        yield hit.id, Statement(slot, hit.text[:_STATEMENT_CHARACTERS])
        for fact in self._reader.facts_in(int(self._entries.n[slot])):
            if 2 * len(fact) < len(hit.text) and not self._asked.isdisjoint(analyse(fact).terms):
                yield hit.id, Statement(slot, fact, has_vector=False)
                break

    def _tells_something(self, hit: Hit) -> bool:
        if hit.role == "user":
            return bool(subject_words(hit.text[:_STATEMENT_CHARACTERS]))
        return not is_denial(hit.text, self._reader.query.text)

    def _add(self, wishes: Iterable[_Wish]) -> dict[int, Hit]:
        """Read the turns and link them. Return, by slot, those that are new to the block."""
        wanted = [
            (int(self._entries.n[wish[2]]), wish) for wish in dict.fromkeys(wishes) if wish[2]
        ]
        if not wanted:
            return {}
        hits = self._reader.read({n: 0.0 for n, _ in wanted}, distinct=False)
        new = {}
        for n, (kind, to, slot, score) in wanted:
            if not (hit := hits.get(n)) or hit.id == to:
                continue
            if kind != "sequel" or self._tells_something(hit):
                self._links.append(Link(kind, to, replace(hit, score=score) if score else hit))
                self._scores[hit.id] = max(score, self._scores.get(hit.id, 0))
                if slot not in self._known:
                    self._known.add(slot)
                    new[slot] = hit
        return new

    def _slot(self, n: int) -> int:
        return int(self._entries.n[: self._entries.size].searchsorted(n))

"""The changes that the LLM's review leads to. It can only point at the user's words, never write.

Each change can be undone: nothing is deleted, and `reinstate` outranks the LLM.
"""

import re
import time
from dataclasses import dataclass, field
from itertools import chain

from memwell.background.llm import questions
from memwell.background.llm.client import Llm
from memwell.background.llm.questions import REVIEW, Found, Verdict
from memwell.background.llm.review import Review
from memwell.edits import hiding
from memwell.facts.extract.tagging import prose
from memwell.facts.kinds import CATEGORIES, PERSONA
from memwell.layers.persona import STANDING
from memwell.store import entries, mentions, users
from memwell.store.database import Transaction
from memwell.store.entries import Stored
from memwell.store.mentions import DEMOTED, FOR_EVER, HOLDS, StoredMention, speaker_of
from memwell.store.schema import DISTIL
from memwell.store.users import User
from memwell.text.sentences import sentences

_LONGEST_FACT = 500
_MOST_ENDINGS = 4
_ENDING_CHARACTERS = 1000
_VITAL = ("health", "guard")


@dataclass(slots=True)
class Repairs:
    review: Review
    added: list[StoredMention] = field(default_factory=list)
    confirmed: dict[str, str] = field(default_factory=dict)
    """The kind that the LLM gave to each mention that it called a fact, by the mention's id."""
    demoted: set[str] = field(default_factory=set)
    ended: list[tuple[StoredMention, StoredMention]] = field(default_factory=list)
    lifted: list[StoredMention] = field(default_factory=list)

    @classmethod
    def ask(cls, review: Review, llm: Llm) -> "Repairs":
        verdict = llm.ask(REVIEW, review.data(), Verdict)
        repairs = cls(review)
        endings: dict[str, tuple[StoredMention, StoredMention]] = {}
        for found in verdict.facts:
            if 0 <= found.turn < len(review.turns) and (new := repairs._locate(found)):
                repairs.confirmed[new.id] = found.kind if found.kind in CATEGORIES else "self"
                olds = (review.known[id] for id in found.replaces if id in review.known)
                endings |= {old.fact: (old, new) for old in olds if _may_end(old, new)}
        # A wrong ending costs the truth, so each one is asked about again, on its own.
        repairs.ended = [
            (old, new)
            for old, new in list(endings.values())[:_MOST_ENDINGS]
            if questions.surely_ends(llm, old.text, new.text)
        ]
        doubted = {review.kept[id].id for id in verdict.not_lasting if id in review.kept}
        repairs.demoted = doubted - repairs.confirmed.keys()
        repairs.lifted = [old for id, (old, _) in review.endings.items() if id in verdict.both_hold]
        return repairs

    def commit(self, tx: Transaction, user: User) -> None:
        """Mentions are read again, since the classifier has gone on while the LLM answered."""
        stored = mentions.by_entry(tx, user.owner, [t.n for t in self.review.turns], every=True)
        spans = [s for s in chain(*stored.values()) if s.status <= DEMOTED and not _is_corrected(s)]
        self._confirm(tx, user, [*spans, *self.added])
        for old, new in self.ended:
            stated = mentions.of_fact(tx, user.owner, old.fact)
            if stated and all(_may_end(span, new) for span in stated):
                mentions.end(tx, user, old.fact, new.at, new.fact)
        for old in self.lifted:
            _lift(tx, user, old)
        doubted = (span for span in spans if span.id in self.demoted and span.status == HOLDS)
        if demoted := [span for span in doubted if not _is_vital(span)]:
            changes = (s._replace(status=DEMOTED, ended_at=None, ended_by=None) for s in demoted)
            hiding.apply(tx, user, changes)
        users.facts_changed(tx, user)

    def _confirm(self, tx: Transaction, user: User, spans: list[StoredMention]) -> None:
        """Save the facts that are new, that had been demoted, or that now reach the persona."""
        turns = {turn.n: turn for turn in self.review.turns}
        enders = {new.id for _, new in self.ended}
        for span in (span for span in spans if span.id in self.confirmed):
            kind = self.confirmed[span.id]
            fact = span._replace(kind=kind, category=CATEGORIES[kind], status=HOLDS)
            rises = span.standing < STANDING and _may_stand(fact, turns[span.n])
            # The least standing that counts, so that the classifier's surest facts come first.
            fact = fact._replace(standing=STANDING if rises else span.standing)
            if span in self.added:
                # A spared mention is never merged into another fact, so the ending can name it.
                spared = span.at - 1 if span.id in enders else None
                mentions.save(tx, user, [fact._replace(spared_until=spared)])
                entries.add_to_do(tx, user, span.n, DISTIL)
            elif span.status == DEMOTED:
                hiding.apply(tx, user, [fact])
                mentions.settle_again(tx, user, [fact])
            elif rises:
                mentions.save(tx, user, [fact])

    def _locate(self, found: Found) -> StoredMention | None:
        """Return the mention that a quote points to, or None if the turn does not say that."""
        turn = self.review.turns[found.turn]
        text = turn.text[: self.review.characters]
        match = re.search(r"\s+".join(map(re.escape, found.quote.split())), text, re.IGNORECASE)
        if match is None or not mentions.has_words(found.quote):
            return None
        if quoted := self._overlapping(turn, *match.span()):
            # Words in a role play, or next to withheld ones, stay as they are.
            return quoted[0] if all(span.status <= DEMOTED for span in quoted) else None
        # Whole sentences, or a quote could lose the "not" or the "if" that came before it.
        window = turn.text[: self.review.characters + _LONGEST_FACT]
        around = [(a, b) for a, b in sentences(window) if a < match.end() and match.start() < b]
        start, end = (around[0][0], around[-1][1]) if around else (0, 0)
        if not 0 < end - start <= _LONGEST_FACT or self._overlapping(turn, start, end):
            return None
        self.added.append(mentions.span_of(turn, start, end))
        return self.added[-1]

    def _overlapping(self, turn: Stored, start: int, end: int) -> list[StoredMention]:
        spans = (*self.review.spans, *self.added)
        return [s for s in spans if s.n == turn.n and s.start < end and start < s.finish]


def _is_corrected(span: StoredMention) -> bool:
    return span.spared_until == FOR_EVER or span.pin != 0


def _is_vital(span: StoredMention) -> bool:
    """An allergy or a safety rule in the persona is too costly to lose to the LLM's mistake."""
    return span.kind in _VITAL and span.standing >= STANDING


def _may_stand(span: StoredMention, turn: Stored) -> bool:
    """A question, code or a quoted line never goes into every prompt."""
    is_prose = any(span.start <= a < span.finish for words in prose(turn.text) for a, _ in words)
    is_question = span.text.rstrip().endswith(("?", "\uff1f"))
    return span.kind in PERSONA and is_prose and not is_question and not span.passing


def _may_end(old: StoredMention, new: StoredMention) -> bool:
    is_spared = old.spared_until is not None and new.at <= old.spared_until
    return (
        speaker_of(old) == speaker_of(new)
        and old.fact != new.fact
        and old.ended_at is None
        and (old.at, old.n) < (new.at, new.n)
        and new.at <= time.time() * 10**6
        and len(old.text + new.text) <= _ENDING_CHARACTERS
        and not (is_spared or new.passing or _is_corrected(old) or _is_vital(old))
    )


def _lift(tx: Transaction, user: User, old: StoredMention) -> None:
    """Make a fact hold beside the statement that ended it. A later statement can still end it."""
    ended = [s for s in mentions.of_fact(tx, user.owner, old.fact) if s.ended_by == old.ended_by]
    mentions.save(tx, user, [span._replace(spared_until=span.ended_at) for span in ended])
    mentions.settle_again(tx, user, ended)
    users.text_deleted(tx, user)  # so that each process drops its cached copy of the ending

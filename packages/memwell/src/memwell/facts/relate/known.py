"""Deciding what each new mention does to a user's facts: repeat one, end one, or join them."""

from collections import defaultdict
from dataclasses import dataclass

from memwell.facts.relate.restatement import plain_words
from memwell.facts.relate.updates import Claim, Relation, SimilarFacts, relate
from memwell.store import mentions
from memwell.store.database import Transaction, from_micros
from memwell.store.mentions import Speaker, StoredMention, speaker_of
from memwell.store.users import User
from memwell.text.sentences import sentences

_BYTES_A_FACT = 2000


@dataclass(slots=True)
class Known:
    id: str
    claim: Claim
    first_at: int
    last_at: int
    ended_at: int | None
    ended_by: str | None


class KnownFacts:
    """One user's settled facts in RAM. `settle` changes it, so drop it if the commit fails."""

    def __init__(self, user: User) -> None:
        self.stamp = (user.epoch, user.forgot_seq)
        self.seq = 0
        self._facts: list[Known] = []
        self._by_id: dict[str, Known] = {}
        self._by_words: defaultdict[tuple[Speaker, str], list[Known]] = defaultdict(list)
        self._candidates: defaultdict[Speaker, SimilarFacts] = defaultdict(SimilarFacts)
        self._ended: dict[str, Known] = {}

    @property
    def nbytes(self) -> int:
        return len(self._facts) * _BYTES_A_FACT

    def unread(self, tx: Transaction, user: User) -> list[StoredMention]:
        """Return the mentions settled since the last `read`, up to the user's `seq`."""
        spans = mentions.settled_between(tx, user.owner, self.seq, user.seq)
        return sorted(spans, key=lambda span: (span.n, span.start))

    def read(self, spans: list[StoredMention], seq: int) -> None:
        for span in spans:
            fact = self._mention(span.fact, span)
            fact.ended_at, fact.ended_by = span.ended_at, span.ended_by
        self.seq = seq

    def settle(self, span: StoredMention) -> StoredMention:
        """Compare a mention with its speaker's facts, by the turns' own dates."""
        claim, words = _claim(span), plain_words(span.text)
        near = self._near(speaker_of(span), claim, words)
        fact = self._mention(self._identify(span, claim, words, near), span)
        if span.ended_at is not None:  # restored, and what ended it may have been forgotten
            self.end(fact, span.ended_at, span.ended_by)
        for other in near:
            if other is fact:
                continue
            if span.at >= other.last_at:
                if _holds_at(other, span.at) and _ends(other.claim, claim):
                    self.end(other, span.at, fact.id)
            elif other.last_at > fact.last_at and _ends(claim, other.claim):
                when = other.first_at if other.first_at > fact.last_at else other.last_at
                if _holds_at(fact, when):
                    self.end(fact, when, other.id)
        return span._replace(fact=fact.id, ended_at=fact.ended_at, ended_by=fact.ended_by)

    def end(self, fact: Known, at: int, by: str | None) -> None:
        fact.ended_at, fact.ended_by = at, by
        self._ended[fact.id] = fact

    def take_endings(self) -> list[Known]:
        """Return the facts that ended since the last call."""
        ended, self._ended = self._ended, {}
        return list(ended.values())

    def _near(self, speaker: Speaker, claim: Claim, words: str) -> list[Known]:
        keys = self._candidates[speaker].near(claim.traits)
        twins = self._by_words.get((speaker, words), [])
        return list({fact.id: fact for fact in (*twins, *(self._facts[k] for k in keys))}.values())

    def _identify(self, span: StoredMention, claim: Claim, words: str, near: list[Known]) -> str:
        """Return the id of the fact that this mention restates, or a new one."""
        given = self._by_id.get(span.fact)
        if span.ended_at is not None or (given and _holds_at(given, span.at)):
            return span.fact
        for other in near:
            if not _holds_at(other, span.at):  # saying it again after it ended starts a new fact
                continue
            pair = (other.claim, claim)
            if plain_words(other.claim.text) == words or (
                relate(*(pair if span.at >= other.last_at else pair[::-1])) is Relation.SAME
                and all(map(_is_single, pair))
            ):
                return other.id
        return span.id if given else span.fact

    def _mention(self, id: str, span: StoredMention) -> Known:
        if (fact := self._by_id.get(id)) is None:
            fact = self._by_id[id] = Known(id, _claim(span), span.at, span.at, None, None)
            self._candidates[speaker_of(span)].add(len(self._facts), fact.claim.traits)
            self._by_words[speaker_of(span), plain_words(span.text)].append(fact)
            self._facts.append(fact)
        fact.first_at, fact.last_at = min(fact.first_at, span.at), max(fact.last_at, span.at)
        return fact


def _claim(span: StoredMention) -> Claim:
    assert span.traits is not None
    return Claim(span.text, span.traits, from_micros(span.at).year)


def _ends(older: Claim, newer: Claim) -> bool:
    return relate(older, newer) is Relation.ENDS and _is_single(older)


def _is_single(claim: Claim) -> bool:
    """A note may state several things. It neither ends nor merges on account of one of them."""
    return len(sentences(claim.text)) < 2 and ";" not in claim.text.rstrip(";")


def _holds_at(fact: Known, at: int) -> bool:
    return fact.ended_at is None or at < fact.ended_at

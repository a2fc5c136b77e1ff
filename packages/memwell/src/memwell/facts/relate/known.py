"""Deciding what each new mention does to a user's facts: repeat one, end one, or join them."""

import time
from collections import defaultdict
from dataclasses import dataclass

from memwell.facts.relate.judging import Judge
from memwell.facts.relate.limits import Claim, plain_words
from memwell.facts.relate.similar import SimilarFacts
from memwell.store import mentions
from memwell.store.database import Transaction, from_micros
from memwell.store.mentions import Speaker, StoredMention, speaker_of
from memwell.store.outdatings import Outdating
from memwell.store.users import User

_BYTES_A_FACT = 2000
_CLOCK_SKEW = 24 * 3600 * 10**6


@dataclass(slots=True)
class Known:
    id: str
    claim: Claim
    first_at: int
    last_at: int
    ended_at: int | None = None
    ended_by: str | None = None
    spared_until: int | None = None

    def holds_at(self, at: int) -> bool:
        return self.ended_at is None or at < self.ended_at

    def may_end_at(self, at: int) -> bool:
        """A correction outranks the classifier, and a turn dated in the future ends nothing."""
        is_spared = self.spared_until is not None and at <= self.spared_until
        return self.holds_at(at) and not is_spared and at < time.time() * 10**6 + _CLOCK_SKEW


class KnownFacts:
    """One user's settled facts in RAM. `settle` changes it, so drop it if the commit fails."""

    def __init__(self, user: User) -> None:
        self.stamp = (user.epoch, user.forgot_seq)
        self.seq = 0
        self._facts: list[Known] = []
        self._by_id: dict[str, Known] = {}
        self._by_words: defaultdict[tuple[Speaker, str], list[Known]] = defaultdict(list)
        self._similar: defaultdict[Speaker, SimilarFacts] = defaultdict(SimilarFacts)
        self._ended: dict[str, Known] = {}
        self._outdatings: list[Outdating] = []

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

    def near(self, span: StoredMention, most: int = 4) -> list[Known]:
        """Return the same speaker's facts that say the same, or are on the same subject."""
        assert span.traits is not None
        speaker = speaker_of(span)
        keys = self._similar[speaker].near(span.text, span.kind, span.traits, most)
        twins = self._by_words.get((speaker, plain_words(span.text)), [])
        return list({fact.id: fact for fact in (*twins, *(self._facts[k] for k in keys))}.values())

    def settle(self, span: StoredMention, judge: Judge) -> StoredMention:
        """Compare a mention with its speaker's facts, by the turns' own dates."""
        claim = _claim(span)
        verdicts = [
            (other, judge.verdict(*(other.claim, claim)[:: 1 if span.at >= other.last_at else -1]))
            for other in self.near(span)
            if other.holds_at(span.at)  # saying a thing again after it ended starts a new fact
        ]
        repeated = next((other.id for other, verdict in verdicts if verdict == "same"), None)
        fact = self._mention(self._identify(span, repeated), span)
        if span.ended_at is not None:  # restored from an export, which knows more than the models
            self._end(fact, span.ended_at, span.ended_by)
        for other, verdict in verdicts:
            if verdict != "ends" or other is fact:
                continue
            if span.at >= other.last_at:
                if other.may_end_at(span.at):
                    self._end(other, span.at, fact.id)
            elif other.last_at > fact.last_at:
                when = other.first_at if other.first_at > fact.last_at else other.last_at
                if fact.may_end_at(when):
                    self._end(fact, when, other.id)
        self._outdate(span, fact, judge)
        return span._replace(
            fact=fact.id,
            spared_until=fact.spared_until,
            ended_at=fact.ended_at,
            ended_by=fact.ended_by,
        )

    def take_endings(self) -> list[Known]:
        """Return the facts that ended since the last call."""
        ended, self._ended = self._ended, {}
        return list(ended.values())

    def take_outdatings(self) -> list[Outdating]:
        """Return the endings since the last call that hold only for one namespace's readers."""
        found, self._outdatings = self._outdatings, []
        return found

    def _outdate(self, span: StoredMention, fact: Known, judge: Judge) -> None:
        """Compare a namespace's facts with older ones that have none, whichever arrived first."""
        if span.namespace is not None:
            unnamed = self.near(span._replace(namespace=None))
            pairs = [(older, fact, span.namespace) for older in unnamed]
        else:
            pairs = [
                (fact, newer, namespace)
                for *who, namespace in list(self._similar)
                if namespace is not None and (*who, None) == speaker_of(span)
                for newer in self.near(span._replace(namespace=namespace))
            ]
        for older, newer, namespace in pairs:
            at = newer.first_at if newer.first_at >= older.last_at else newer.last_at
            in_order = older.last_at <= at and older.may_end_at(at)
            if in_order and judge.verdict(older.claim, newer.claim) == "ends":
                self._outdatings.append(Outdating(older.id, namespace, newer.id, at))

    def _end(self, fact: Known, at: int, by: str | None) -> None:
        fact.ended_at, fact.ended_by = at, by
        self._ended[fact.id] = fact

    def _identify(self, span: StoredMention, repeated: str | None) -> str:
        """Return the id of the fact that this mention belongs to."""
        given = self._by_id.get(span.fact)
        is_corrected = span.spared_until is not None or span.pin
        if span.ended_at is not None or is_corrected or (given and given.holds_at(span.at)):
            return span.fact
        return repeated or (span.id if given else span.fact)

    def _mention(self, id: str, span: StoredMention) -> Known:
        assert span.traits is not None
        if (fact := self._by_id.get(id)) is None:
            fact = self._by_id[id] = Known(id, _claim(span), span.at, span.at)
            self._similar[speaker_of(span)].add(len(self._facts), span.text, span.kind, span.traits)
            self._by_words[speaker_of(span), plain_words(span.text)].append(fact)
            self._facts.append(fact)
        fact.first_at, fact.last_at = min(fact.first_at, span.at), max(fact.last_at, span.at)
        if span.spared_until is not None:
            fact.spared_until = span.spared_until
        return fact


def _claim(span: StoredMention) -> Claim:
    return Claim(
        span.text, from_micros(span.at).year, span.kind, bool(span.passing), bool(span.leans)
    )

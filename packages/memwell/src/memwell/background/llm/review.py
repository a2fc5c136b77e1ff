"""What the LLM is shown of some turns and their facts. Withheld words are never part of it."""

from dataclasses import dataclass, replace

from memwell.background.llm.client import fits, fitting
from memwell.background.llm.questions import REVIEW
from memwell.facts.relate.similar import SimilarFacts
from memwell.store import entries, mentions
from memwell.store.database import Transaction, from_micros
from memwell.store.entries import Stored
from memwell.store.mentions import DEMOTED, HOLDS, StoredMention, speaker_of

_TURN_CHARACTERS, _SHORT_CHARACTERS, _NAME_CHARACTERS = 4000, 240, 40
_COMPARED = 2000  # the latest facts, among which related ones are looked for
_RECENT, _MOST_KNOWN, _MOST_KEPT, _MOST_ENDINGS = 8, 16, 24, 6


@dataclass(frozen=True, slots=True)
class Review:
    """One request's turns and facts. The dictionaries' keys are the ids that the LLM sees."""

    turns: list[Stored]
    before: list[str]
    """The message before each turn."""
    spans: list[StoredMention]
    """All the turns' mentions, whatever their status."""
    known: dict[str, StoredMention]
    endings: dict[str, tuple[StoredMention, StoredMention]]
    """Facts that ended, each with the statement that ended it."""
    characters: int = _TURN_CHARACTERS
    """How much of each turn is shown."""

    @classmethod
    def of(cls, tx: Transaction, owner: str, turns: list[Stored]) -> "Review":
        """Return a review of as many of the turns as one prompt holds, and of one at least."""
        held = mentions.latest_holding(tx, owner, _COMPARED)
        similar = SimilarFacts()
        for key, span in enumerate(held):
            similar.add(key, span.text, span.kind, span.traits or b"")
        while True:
            by_entry = mentions.by_entry(tx, owner, [turn.n for turn in turns], every=True)
            spans = [span for turn in turns for span in by_entry[turn.n]]
            stated = [span for span in spans if span.status == HOLDS][:_MOST_KEPT]
            near = (
                key for s in stated if s.traits for key in similar.near(s.text, s.kind, s.traits)
            )
            known = _older([*(held[key] for key in near), *held[:_RECENT]], turns)
            earlier = (entries.before(tx, owner, turn)[0] for turn in turns)
            before = [turn.text if turn else "" for turn in earlier]
            review = cls(turns, before, spans, known, _endings(tx, owner, stated))
            if len(turns) == 1 or fits(REVIEW, review.data()):
                return review._shrunk()
            turns = turns[: len(turns) // 2]

    @property
    def kept(self) -> dict[str, StoredMention]:
        shown = [s for s in self.spans if s.status <= DEMOTED and s.finish <= self.characters]
        return {f"F{number}": span for number, span in enumerate(shown[:_MOST_KEPT])}

    def data(self) -> object:
        short = min(_SHORT_CHARACTERS, self.characters // 8)
        return {
            "known": [
                {"id": id, **_heading(span), "text": span.text[:short]}
                for id, span in self.known.items()
            ],
            "turns": [
                {
                    "number": number,
                    **_heading(turn),
                    "before": " ".join(before.split())[-short - 1 :],
                    "text": turn.text[: self.characters],
                    "kept": [
                        {"id": id, "text": span.text[:short], **_status(span)}
                        for id, span in self.kept.items()
                        if span.n == turn.n
                    ],
                }
                for number, (turn, before) in enumerate(zip(self.turns, self.before, strict=True))
            ],
            "endings": [
                {"id": id, "old": old.text[:short], "new": new.text[:short]}
                for id, (old, new) in self.endings.items()
            ],
        }

    def _shrunk(self) -> "Review":
        size = fitting(REVIEW, lambda n: replace(self, characters=n).data(), self.characters)
        return replace(self, characters=size)


def _older(spans: list[StoredMention], turns: list[Stored]) -> dict[str, StoredMention]:
    """Return the facts that one of the turns could end: its own speaker's, from before it."""
    latest = {speaker_of(mentions.span_of(turn, 0, 0)): turn.n for turn in turns}
    facts = {span.fact: span for span in spans if span.n < latest.get(speaker_of(span), 0)}
    return {f"K{number}": span for number, span in enumerate([*facts.values()][:_MOST_KNOWN])}


def _endings(
    tx: Transaction, owner: str, stated: list[StoredMention]
) -> dict[str, tuple[StoredMention, StoredMention]]:
    ended = [old for new in stated for old in mentions.ended_by(tx, owner, new.fact)]
    ended += [span for span in stated if span.ended_by]
    pairs = [
        (old, new)
        for old in {span.fact: span for span in ended if span.status == HOLDS}.values()
        for new in mentions.of_fact(tx, owner, old.ended_by or "", limit=1)
    ]
    return {f"E{number}": pair for number, pair in enumerate(pairs[:_MOST_ENDINGS])}


def _heading(said: Stored | StoredMention) -> dict[str, str]:
    by = {"by": said.speaker[:_NAME_CHARACTERS]} if said.speaker else {}
    return {"date": str(from_micros(said.at).date()), **by}


def _status(span: StoredMention) -> dict[str, str]:
    if span.status == DEMOTED:
        return {"status": "since judged to be no fact"}
    return {} if span.ended_at is None else {"status": "ended"}

"""The LLM's check of what the classifier made of some turns. It can point, and never write."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from memwell.background.llm.client import Llm
from memwell.edits import hiding
from memwell.facts.relate.similar import SimilarFacts
from memwell.store import entries, mentions, users
from memwell.store.database import Transaction, from_micros
from memwell.store.entries import Stored
from memwell.store.mentions import StoredMention
from memwell.store.schema import DISTIL, REFINE
from memwell.store.users import User
from memwell.text.sentences import sentences

_TURN_CHARACTERS = 4000
_COMPARED = 2000  # the latest facts among which related ones are looked for
_RECENT = 20

_TASK = """You check the long-term memory that is kept of a user.
`turns` are the user's messages; `kept` lists what was taken from each as a lasting fact.
`known` are earlier facts. A lasting fact is about the speaker, their people, their organisation or
its systems, or is a preference or a standing instruction. Questions, one-off requests, chatter,
hypotheticals, role play, quoted text, code and logs are not.

Answer {"facts": [...], "not_lasting": [...]}.
- `facts`: each lasting fact in the turns, as {"turn": its number, "quote": the exact words,
  "category": "identity" | "people" | "work" | "preference" | "instruction", "replaces": [numbers
  of known facts that it makes no longer true]}. If both can hold, replace nothing.
- `not_lasting`: the numbers of kept items that are no lasting fact."""


class _Found(BaseModel):
    turn: int
    quote: str
    category: Literal["identity", "people", "work", "preference", "instruction"]
    replaces: list[int] = []


class _Answer(BaseModel):
    facts: list[_Found]
    not_lasting: list[int] = []


@dataclass(slots=True)
class Review:
    """Some turns with their mentions, and the changes that the LLM's answer supports."""

    turns: list[Stored]
    kept: list[StoredMention]
    known: list[StoredMention]
    added: list[StoredMention] = field(default_factory=list)
    dropped: list[StoredMention] = field(default_factory=list)
    endings: list[tuple[StoredMention, StoredMention]] = field(default_factory=list)

    @classmethod
    def of(cls, tx: Transaction, owner: str, turns: list[Stored]) -> "Review":
        by_entry = mentions.by_entry(tx, owner, [turn.n for turn in turns])
        kept = [span for turn in turns for span in by_entry[turn.n]]
        held = mentions.latest_holding(tx, owner, _COMPARED)
        candidates = SimilarFacts()
        for key, span in enumerate(held):
            candidates.add(key, span.text, span.kind, span.traits or b"")
        near = [
            key
            for span in kept
            if span.traits
            for key in candidates.near(span.text, span.kind, span.traits)
        ]
        related = [held[key] for key in near] + held[:_RECENT]
        return cls(turns, kept, list({span.fact: span for span in related}.values()))

    def ask(self, llm: Llm) -> None:
        answer = llm.ask(_TASK, self._data(), _Answer)
        confirmed = set()
        for found in answer.facts:
            if 0 <= found.turn < len(self.turns) and (span := self._locate(found)):
                confirmed.add(span.id)
                olds = (self.known[k] for k in found.replaces if 0 <= k < len(self.known))
                self.endings += [(old, span) for old in olds if _may_end(old, span)]
        doubted = (self.kept[k] for k in answer.not_lasting if 0 <= k < len(self.kept))
        self.dropped = [
            span for span in doubted if span.id not in confirmed and span.finish <= _TURN_CHARACTERS
        ]

    def commit(self, tx: Transaction, user: User) -> None:
        done = {turn.n for turn in self.turns if entries.finish(tx, user, turn.n, REFINE)}
        added = [span for span in self.added if span.n in done]
        mentions.save(tx, user, added)
        for n in {span.n for span in added}:
            entries.add_to_do(tx, user, n, DISTIL)
        for old, new in self.endings:
            later = any(span.at > new.at for span in mentions.of_fact(tx, user.owner, old.fact))
            if new.n in done and not later:
                mentions.end(tx, user, old.fact, new.at, new.fact)
        for span in self.dropped:
            if span.n in done:
                hiding.apply(tx, user, [span._replace(status=mentions.DEMOTED)])
        users.facts_changed(tx, user)

    def _data(self) -> object:
        return {
            "known": [
                {"number": number, "date": _date(span.at), "by": span.speaker, "text": span.text}
                for number, span in enumerate(self.known)
            ],
            "turns": [
                {
                    "number": number,
                    "date": _date(turn.at),
                    "by": turn.speaker,
                    "text": turn.text[:_TURN_CHARACTERS],
                    "kept": [
                        {"number": key, "text": span.text}
                        for key, span in enumerate(self.kept)
                        if span.n == turn.n and span.finish <= _TURN_CHARACTERS
                    ],
                }
                for number, turn in enumerate(self.turns)
            ],
        }

    def _locate(self, found: _Found) -> StoredMention | None:
        """Return the mention that a quote points to, or None if the turn does not say that."""
        turn = self.turns[found.turn]
        text = turn.text[:_TURN_CHARACTERS]
        words = r"\s+".join(map(re.escape, found.quote.split()))
        match = re.search(words, text, re.IGNORECASE)
        if match is None or not mentions.has_words(found.quote):
            return None
        # Whole sentences, or a quote could lose the "not" or the "if" that came before it.
        around = [(a, b) for a, b in sentences(text) if a < match.end() and match.start() < b]
        if not around:
            return None
        for start, end in (match.span(), (around[0][0], around[-1][1])):
            for span in (*self.kept, *self.added):
                if span.n == turn.n and span.start < end and start < span.finish:
                    return span
        self.added.append(mentions.span_of(turn, start, end, found.category)._replace(kind="self"))
        return self.added[-1]


def _may_end(old: StoredMention, new: StoredMention) -> bool:
    same_speaker = mentions.speaker_of(old) == mentions.speaker_of(new)
    return same_speaker and old.fact != new.fact and (old.at, old.n) < (new.at, new.n)


def _date(at: int) -> str:
    return str(from_micros(at).date())

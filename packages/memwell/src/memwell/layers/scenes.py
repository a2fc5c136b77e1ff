"""Scenes: a user's facts and turns, grouped by topic."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Fact, Scene, TurnRef
from integrations_common.prompt.excerpts import excerpt
from memwell.models.minilm import Floats, unit
from memwell.recall.index.terms import content_words
from memwell.recall.index.vectors import vector_of
from memwell.store import entries, mentions, summaries
from memwell.store.database import Transaction, from_micros

_ALIKE = 0.42  # the cosine to a scene's centre at which a turn joins it
_SAME_THREAD = 0.15  # what it counts for that the turn before is in that scene
_MOST_SCENES = 200  # beyond this a turn joins the nearest, so the cost stays linear
_TOPIC_CHARACTERS = 24  # a shorter turn with no fact, such as "yes please", opens no topic
_SAMPLE_CHARACTERS = 300
_SAMPLES = 40
_TITLE_WORDS = 3


class _Row(NamedTuple):
    n: int
    id: str
    kind: str
    conversation_id: str | None
    turn_id: str
    role: str
    at: int
    vectors: bytes | None
    opening: str
    namespace: str | None


@dataclass(slots=True)
class Topic:
    """A scene before it has a title."""

    centre: int | None = None
    """Its row among the centres. None while it holds only small talk, or turns with no vectors."""
    rows: list[_Row] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    samples: list[str] = field(default_factory=list)
    """What the user said in it that still holds."""

    @property
    def title_key(self) -> str:
        """Changes when the scene has doubled, or when its first words no longer hold."""
        return summaries.title_key(
            self.rows[0].id, len(self.samples).bit_length(), *self.samples[:1]
        )


def topics(tx: Transaction, owner: str) -> list[Topic]:
    rows = entries.openings(tx, owner, _SAMPLE_CHARACTERS)
    unplaced = {fact.id: fact for fact in mentions.facts(tx, owner) if not fact.superseded_at}
    stated: defaultdict[int, list[mentions.StoredMention]] = defaultdict(list)
    for span in mentions.in_order(tx, owner):
        stated[span.n].append(span._replace(traits=None))
    # No scene spans two namespaces, or its title could tell one reader of the other's turns.
    groupings: defaultdict[str | None, _Grouping] = defaultdict(_Grouping)
    for row in map(_Row._make, rows):
        spans = stated.get(row.n, [])
        leads = row.role == "user" and (bool(spans) or len(row.opening) >= _TOPIC_CHARACTERS)
        topic = groupings[row.namespace].place(row, leads)
        topic.facts += [unplaced.pop(span.fact) for span in spans if span.fact in unplaced]
        if leads and len(topic.samples) < _SAMPLES:
            held = [span.text for span in spans if span.ended_at is None]
            topic.samples += held if len(held) < len(spans) else [row.opening]
    return [topic for each in groupings.values() for topic in each.topics if topic.rows]


class _Grouping:
    """One pass in order of arrival, so that a new turn never reshuffles the older scenes."""

    def __init__(self) -> None:
        self.topics: list[Topic] = []
        self._centred: list[Topic] = []
        self._sums: Floats | None = None
        self._centres: Floats | None = None
        self._thread: dict[str | None, Topic] = {}

    def place(self, row: _Row, leads: bool) -> Topic:
        before = self._thread.get(row.conversation_id) if row.conversation_id else None
        if row.vectors and leads:
            topic = self._nearest(vector_of(row.vectors), before)
        else:
            topic = before or Topic()
        if not topic.rows:
            self.topics.append(topic)
        if before and before is not topic and before.centre is None and not before.samples:
            # A greeting belongs to the topic that follows it.
            topic.rows += before.rows
            before.rows = []
        topic.rows.append(row._replace(vectors=None, opening=""))
        self._thread[row.conversation_id] = topic
        return topic

    def _nearest(self, vector: Floats, before: Topic | None) -> Topic:
        if self._sums is None or self._centres is None:
            self._sums, self._centres = np.zeros((2, _MOST_SCENES, len(vector)), dtype=np.float32)
        count = len(self._centred)
        likeness = self._centres[:count] @ vector
        if before and before.centre is not None:
            likeness[before.centre] += _SAME_THREAD
        if count == _MOST_SCENES or (count and likeness.max() >= _ALIKE):
            place = int(likeness.argmax())
        else:
            place = count
            self._centred.append(Topic(centre=place))
        self._sums[place] += vector
        self._centres[place] = unit(self._sums[place])
        return self._centred[place]


def scenes(found: list[Topic], titles: dict[str, str]) -> list[Scene]:
    """Title each topic, by the LLM's `titles` or by the words that set it apart."""
    words = [[pair for text in topic.samples for pair in content_words(text)] for topic in found]
    spread = Counter(stem for pairs in words for stem in {stem for _, stem in pairs})

    def title(topic: Topic, pairs: list[tuple[str, str]]) -> str:
        counts = Counter(stem for word, stem in pairs if len(word) > 2 and not word.isdigit())
        written = {stem: word for word, stem in reversed(pairs)}

        def telling(stem: str) -> float:
            rarity = math.log(1 + len(found) / spread[stem])
            return (1 + math.log(counts[stem])) * rarity * (1 + min(len(stem), 8) / 16)

        best = set(sorted(counts, key=telling, reverse=True)[:_TITLE_WORDS])
        text = ", ".join(written[stem] for stem in counts if stem in best)
        text = text or excerpt(next(iter(topic.samples), "Earlier turns"), "", 40)
        return text[0].upper() + text[1:]

    made = [
        Scene(
            id=seed("scene", topic.rows[0].id),
            title=titles.get(topic.title_key) or title(topic, pairs),
            start=from_micros(min(row.at for row in topic.rows)),
            end=from_micros(max(row.at for row in topic.rows)),
            facts=tuple(topic.facts),
            turns=tuple(
                TurnRef(row.conversation_id, row.turn_id, row.namespace)
                for row in topic.rows
                if row.conversation_id and row.kind == "turn"
            ),
        )
        for topic, pairs in zip(found, words, strict=True)
    ]
    return sorted((s for s in made if s.facts or s.turns), key=lambda s: s.end, reverse=True)

"""Scenes: a user's conversations and notes, grouped by topic.

Turns are first cut into episodes. An episode is a conversation, or the part of one between two
long pauses or clear changes of subject. Each episode then joins the scene that it is most like.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Fact, Scene, TurnRef
from integrations_common.prompt.follow_ups import is_vague
from memwell.layers.titles import titles_of
from memwell.models.minilm import Floats, unit
from memwell.recall.index.vectors import vector_of
from memwell.recall.links.updates import SITTING
from memwell.store import entries, mentions, summaries
from memwell.store.database import Transaction, from_micros

_ALIKE = 0.4
"""An episode joins a scene if its cosine to the scene's mean vector is at least this."""
_UNLIKE, _SETTLED = 0.15, 6
"""Once the user has `_SETTLED` turns in an episode, a turn can start a new episode.

It does so if its cosine to the episode is below `_UNLIKE`.
"""
_REPLY_WEIGHT = 0.5
# Beyond this many scenes, an episode joins the nearest one, so that the cost stays linear.
_MOST_SCENES = 200
_SAMPLE_CHARACTERS = 400
_SAMPLES = 40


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
    """An episode, or a scene before it has a title."""

    rows: list[_Row] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    samples: list[str] = field(default_factory=list)
    """What the user said on this topic that still holds."""
    replies: list[str] = field(default_factory=list)
    direction: Floats | None = None
    """The sum of the turns' vectors. None if they are only small talk, or are not embedded yet."""

    @property
    def title_key(self) -> str:
        """The key under which an LLM's title for this scene is stored.

        The key changes, so that a new title is written, when the number of samples has doubled or
        the first sample no longer holds.
        """
        return summaries.title_key(
            self.rows[0].id, len(self.samples).bit_length(), *self.samples[:1]
        )

    def lean(self, vector: Floats) -> None:
        self.direction = vector if self.direction is None else self.direction + vector

    def absorb(self, other: "Topic") -> None:
        self.rows += other.rows
        self.facts += other.facts
        # Take a few samples from each episode, so that the title reflects all the episodes.
        self.samples += other.samples[: max(_SAMPLES - len(self.samples), 0) // 4]
        self.replies += other.replies[: max(_SAMPLES - len(self.replies), 0) // 4]


def topics(tx: Transaction, owner: str) -> list[Topic]:
    # A scene stays within one namespace. Otherwise its title could reveal one namespace's turns to
    # a reader of another.
    by_namespace: defaultdict[str | None, list[Topic]] = defaultdict(list)
    for episode in _episodes(tx, owner):
        by_namespace[episode.rows[0].namespace].append(episode)
    return [topic for episodes in by_namespace.values() for topic in _grouped(episodes)]


def _episodes(tx: Transaction, owner: str) -> list[Topic]:
    unplaced = {fact.id: fact for fact in mentions.facts(tx, owner) if not fact.superseded_at}
    stated: defaultdict[int, list[mentions.StoredMention]] = defaultdict(list)
    for span in mentions.in_order(tx, owner):
        stated[span.n].append(span._replace(traits=None))
    episodes: list[Topic] = []
    current: dict[tuple[str | None, str | None], Topic] = {}
    for row in map(_Row._make, entries.openings(tx, owner, _SAMPLE_CHARACTERS)):
        spans = stated.get(row.n, [])
        has_subject = bool(spans) or not is_vague(row.opening)
        vector = vector_of(row.vectors) if row.vectors and has_subject else None
        key = (row.namespace, row.conversation_id)
        episode = current.get(key) if row.conversation_id else None
        if episode is None or (
            row.role == "user" and _begins_another(episode, row, vector, bool(spans))
        ):
            episode = current[key] = Topic()
            episodes.append(episode)
        episode.rows.append(row._replace(vectors=None, opening=""))
        episode.facts += [unplaced.pop(span.fact) for span in spans if span.fact in unplaced]
        if vector is not None and row.role in ("user", "assistant"):
            episode.lean(vector if row.role == "user" else np.float32(_REPLY_WEIGHT) * vector)
        if has_subject and row.role == "user" and len(episode.samples) < _SAMPLES:
            held = [span.text for span in spans if span.ended_at is None]
            episode.samples += held if len(held) < len(spans) else [row.opening]
        elif has_subject and row.role == "assistant" and len(episode.replies) < _SAMPLES:
            episode.replies.append(row.opening)
    return episodes


def _begins_another(episode: Topic, row: _Row, vector: Floats | None, states_fact: bool) -> bool:
    if vector is None or episode.direction is None:
        return False
    if abs(row.at - episode.rows[-1].at) > SITTING:
        return True
    # In a short exchange, a turn that seems unrelated is usually a follow-up, such as "make it
    # shorter".
    may_stray = len(episode.samples) >= _SETTLED or (states_fact and not episode.replies)
    return may_stray and float(unit(episode.direction) @ vector) < _UNLIKE


def _grouped(episodes: Iterable[Topic]) -> list[Topic]:
    """Group episodes in order of arrival, so that a new one never regroups the older ones."""
    found: list[Topic] = []
    apart: list[Topic] = []
    small_talk = Topic()
    centres: Floats | None = None
    sizes = [0] * _MOST_SCENES
    for episode in episodes:
        if episode.direction is None:
            if episode.samples:
                apart.append(episode)
            else:
                small_talk.absorb(episode)
            continue
        vector = unit(episode.direction)
        if centres is None:
            centres = np.zeros((_MOST_SCENES, len(vector)), np.float32)
        likeness = centres[: len(found)] @ vector
        if len(found) == _MOST_SCENES or (found and likeness.max() >= _ALIKE):
            found[place := int(likeness.argmax())].absorb(episode)
        else:
            place = len(found)
            found.append(episode)
        # The mean is not scaled up to unit length, or a broad scene would attract everything.
        sizes[place] += 1
        centres[place] += (vector - centres[place]) / sizes[place]
    return [*found, *apart, *([small_talk] if small_talk.rows else [])]


def scenes(found: list[Topic], titles: dict[str, str]) -> list[Scene]:
    """Title each topic, by the LLM's `titles` or else by the phrases that set it apart."""
    own = titles_of([(topic.samples, topic.replies) for topic in found])
    made = [
        Scene(
            id=seed("scene", topic.rows[0].id),
            title=titles.get(topic.title_key) or title,
            start=from_micros(min(row.at for row in topic.rows)),
            end=from_micros(max(row.at for row in topic.rows)),
            facts=tuple(topic.facts),
            turns=tuple(
                TurnRef(row.conversation_id, row.turn_id, row.namespace)
                for row in topic.rows
                if row.conversation_id and row.kind == "turn"
            ),
        )
        for topic, title in zip(found, own, strict=True)
    ]
    return sorted((s for s in made if s.facts or s.turns), key=lambda s: s.end, reverse=True)

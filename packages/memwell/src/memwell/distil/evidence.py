"""What the pair network is told about two facts."""

from typing import NamedTuple

import numpy as np

from memwell.distil.outline import Outline, outline
from memwell.distil.traits import Traits, unpack, vector_of
from memwell.distil.words import Wording, wording
from memwell.models.minilm import Floats

CHANGE_CUES = frozenset(["now", "onward", "change", "stop", "new", "again"])

_CUES = (*sorted(CHANGE_CUES), "start", "also", "still", "past", "not", "plan", "=favourite")
_CONCEPTS = frozenset(["live", "work", "like", "dislike", "use", "favourite", "have", "hav", "has"])


class Profile(NamedTuple):
    """All that is known of one fact."""

    wording: Wording
    outline: Outline
    traits: Traits
    vector: Floats
    own: tuple[float, ...]
    """The evidence that does not depend on the other fact."""


def profile(text: str, traits: bytes) -> Profile:
    words = wording(text)
    parts, stored = outline(words), unpack(traits)
    own = (
        *stored.forms,
        max(stored.topics.values()),
        *(cue in parts.cues for cue in _CUES),
        bool(parts.cues & CHANGE_CUES),
        bool(parts.cues & {"=like", "=dislike"}),
        bool(parts.relatives),
    )
    return Profile(words, parts, stored, vector_of(traits), own)


def is_negative(parts: Outline) -> bool:
    return bool(parts.cues & {"not", "stop"}) != ("=dislike" in parts.cues)


def evidence(older: Profile, newer: Profile) -> Floats:
    old, new = older.outline, newer.outline
    likeness = float(older.vector @ newer.vector)
    english = old.language == new.language == "en"
    topic = sum(p * newer.traits.topics.get(name, 0) for name, p in older.traits.topics.items())
    single = topic * (1 - older.traits.forms[2]) * (1 - newer.traits.forms[2])
    was, is_now = _things(old), _things(new)
    repeated = len(was & is_now) / max(len(was), 1)
    reversal = is_negative(old) != is_negative(new)
    common = next(
        (at for at, (a, b) in enumerate(zip(old.stems, new.stems, strict=False)) if a != b), 0
    )
    values = [
        likeness * english,
        likeness * (not english),
        english,
        topic,
        topic**0.5,
        single,
        single**0.5,
        repeated,
        len(was & is_now) / max(len(is_now), 1),
        reversal,
        reversal * repeated,
        bool(new.cues & CHANGE_CUES) * repeated,
        min(common, 3) / 3,
        common / max(len(old.stems), 1),
        old.stems[:1] == new.stems[:1],
        old.stems[-1:] == new.stems[-1:],
        ("we" in old.cues) != ("we" in new.cues),
        *_overlap(was, is_now),
        *_overlap(old.names, new.names),
        *_overlap(old.numbers, new.numbers),
        *_overlap(old.relatives, new.relatives),
        *_overlap(old.subject, new.subject),
        *_overlap(old.scope, new.scope),
        bool(old.subject) and old.subject <= set(new.stems),
        bool(new.subject) and new.subject <= set(old.stems),
        *older.own,
        *newer.own,
    ]
    return np.array(values, np.float32)


def _things(parts: Outline) -> frozenset[str]:
    return frozenset(parts.stems) - _CONCEPTS


def _overlap(old: frozenset[str], new: frozenset[str]) -> list[float]:
    gone, come = len(old - new), len(new - old)
    return [min(len(old & new), 2) / 2, min(gone, 3) / 3, min(come, 3) / 3, bool(gone and come)]

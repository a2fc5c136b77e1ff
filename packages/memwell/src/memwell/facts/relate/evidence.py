"""What the fitted models are told about two facts."""

from typing import NamedTuple

import numpy as np

from memwell.facts.extract.lead_ins import reported
from memwell.facts.grams import hashed
from memwell.facts.outline import Outline, outline
from memwell.facts.relate.terms import terms
from memwell.facts.traits import Traits, unpack, vector_of
from memwell.models.minilm import Floats
from memwell.text.languages import Hashes
from memwell.text.wording import LONGEST, Wording, wording

CHANGE_CUES = frozenset(["now", "onward", "change", "stop", "new", "again"])

WORD_BITS = 16

_SAME_TOPIC = 0.1
_CUES = (
    *sorted(CHANGE_CUES),
    "start",
    "also",
    "still",
    "past",
    "not",
    "plan",
    "death",
    "event",
    "=favourite",
    "you",
    "they",
    "habit",
    "filler",
)
_CONCEPTS = frozenset(["live", "work", "like", "dislike", "use", "favourite", "hav", "has"])


class Profile(NamedTuple):
    """All that is known of one fact."""

    wording: Wording
    outline: Outline
    terms: list[str]
    traits: Traits
    vector: Floats
    is_long: bool
    """Whether it goes on past the part that was read."""
    own: tuple[float, ...]
    """The evidence that does not depend on the other fact."""


def profile(text: str, traits: bytes) -> Profile:
    words = wording(reported(text))
    parts, stored = outline(words), unpack(traits)
    own = (
        stored.lasting,
        *stored.forms,
        max(stored.topics.values()),
        *(cue in parts.cues for cue in _CUES),
        bool(parts.cues & CHANGE_CUES),
        bool(parts.cues & {"=like", "=dislike"}),
        bool(parts.relatives),
        bool(parts.dropped),
        size(parts),
        "i" in parts.cues,
    )
    is_long = len(text) > LONGEST
    return Profile(words, parts, terms(words.words), stored, vector_of(traits), is_long, own)


def size(parts: Outline) -> float:
    """Return about how many content words there are. Two Han characters make one."""
    return len(parts.stems) / (2 if parts.language in ("zh", "ja") else 1)


def shared_topic(older: Profile, newer: Profile) -> float:
    return sum(p * newer.traits.topics.get(name, 0) for name, p in older.traits.topics.items())


def is_negative(parts: Outline) -> bool:
    return bool(parts.cues & {"not", "stop"}) != ("=dislike" in parts.cues)


def has_grounds(older: Profile, newer: Profile) -> bool:
    """Whether the newer announces a change, or gives another value in the same mould."""
    old, new = older.outline, newer.outline
    same_mould = old.stems[:1] == new.stems[:1] or old.subject.intersection(new.stems)
    alike = same_mould or (old.numbers and new.numbers) or shared_topic(older, newer) > _SAME_TOPIC
    return bool(alike) or announces(old, new)


def announces(old: Outline, new: Outline) -> bool:
    return bool(new.cues & CHANGE_CUES) or is_negative(old) != is_negative(new)


def exchanged(older: Profile, newer: Profile) -> Hashes:
    """Return a bucket for each word that stays, goes or comes."""
    old, new = ({word.text[:6] for word in each.wording.words} for each in (older, newer))
    marked = ((old & new, "="), (old - new, "-"), (new - old, "+"))
    names = {mark + word for words, mark in marked for word in words}
    return hashed(names) >> np.uint32(32 - WORD_BITS)


def evidence(older: Profile, newer: Profile) -> Floats:
    old, new = older.outline, newer.outline
    likeness = float(older.vector @ newer.vector)
    english = old.language == new.language == "en"
    topic = shared_topic(older, newer)
    single = topic * (1 - older.traits.forms[2]) * (1 - newer.traits.forms[2])
    was, is_now = things(old), things(new)
    repeated = len(was & is_now) / max(len(was), 1)
    reversal = is_negative(old) != is_negative(new)
    common = next(
        (at for at, (a, b) in enumerate(zip(old.stems, new.stems, strict=False)) if a != b), 0
    )
    values = [
        likeness * english,
        likeness * (not english),
        english,
        has_grounds(older, newer),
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
        *_overlap(was - old.scope, is_now - new.scope),
        bool(old.subject) and old.subject == new.subject,
        bool(old.subject) and old.subject <= set(new.stems),
        bool(new.subject) and new.subject <= set(old.stems),
        *_overlap(was, new.dropped),
        bool(new.dropped) and new.dropped <= was,
        bool(new.dropped) and not new.dropped & was,
        bool(old.dropped & is_now),
        len(is_now - was) / max(len(is_now), 1),
        is_now <= was,
        was <= is_now,
        bool(was - old.numbers) and was - old.numbers <= is_now,
        bool(old.names) and old.names <= is_now,
        bool(old.names & new.dropped),
        _near_misses(was - is_now, is_now - was),
        *older.own,
        *newer.own,
    ]
    return np.array(values, np.float32)


def things(parts: Outline) -> frozenset[str]:
    return frozenset(parts.stems) - _CONCEPTS


def _near_misses(gone: frozenset[str], come: frozenset[str]) -> bool:
    """Whether a word returns in another form, as "clean" does in "cleaner"."""
    return any(len(a) > 3 and len(b) > 3 and a[:4] == b[:4] for a in gone for b in come)


def _overlap(old: frozenset[str], new: frozenset[str]) -> list[float]:
    gone, come = len(old - new), len(new - old)
    return [min(len(old & new), 2) / 2, min(gone, 3) / 3, min(come, 3) / 3, bool(gone and come)]

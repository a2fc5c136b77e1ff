"""What is stored with a fact, so that it can be related to others without the model.

Version 1 is little-endian, with no padding. A hash is the CRC-32 of a name in UTF-8, so that
traits hold no words and outlive a refit. A chance is a byte, in 255ths.

    bytes   what
    1       the version
    384     the statement's MiniLM vector, as int8 with its largest part at 127
    1       the chance that it states something lasting
    3       the chances that it gives the one current value, a change, or one of several
    3 x 2   its three likeliest topics, best first: the low 16 bits of each one's hash
    3       their chances
    2       whom it is about: the low 16 bits of the hash of the relatives' sorted cues, joined
            by spaces, which is 0 for the speaker
    4       its gist: the hash of its distinct stems, sorted and joined by spaces
    n x 4   to the end, the hashes of its first distinct stems, 12 at most

The last three only choose which facts are compared. The comparison reads the facts' texts anew,
so a later lexicon or stemmer needs no new version.
"""

import struct
from typing import NamedTuple
from zlib import crc32

import numpy as np

from memwell.facts.networks import Judgement, Weights
from memwell.facts.outline import Outline
from memwell.models.minilm import Floats, MiniLM, unit

_VERSION = 1
_TOPICS = 3
_STEMS = 12
_FIXED = struct.Struct(f"<B{MiniLM.dimensions}sB3B{_TOPICS}H{_TOPICS}BHI")
_LIKELY = 0.15


class Traits(NamedTuple):
    vector: bytes
    """int8, at any scale."""
    lasting: float
    forms: tuple[float, ...]
    topics: dict[int, float]
    """The likeliest, first to last."""
    person: int
    gist: int
    """Equal for restatements."""
    stems: tuple[int, ...]

    def slots(self) -> list[int]:
        """Return a number for each likely topic of this person's."""
        return [self.person << 16 | topic for topic, p in self.topics.items() if p >= _LIKELY]


def pack(weights: Weights, vector: Floats, judgement: Judgement, outline: Outline) -> bytes:
    scaled = np.rint(vector * (127 / max(float(np.abs(vector).max()), 1e-9))).astype(np.int8)
    topics = np.argsort(-judgement.topics)[:_TOPICS]
    stems = [_hash(stem) for stem in dict.fromkeys(outline.stems)][:_STEMS]
    is_joint = outline.language == "en" and "i" in outline.cues and not outline.subject
    people = set() if is_joint else outline.relatives - {"@boss"}  # "my wife and I" is the speaker
    fixed = _FIXED.pack(
        _VERSION,
        scaled.tobytes(),
        round(255 * judgement.lasting),
        *(round(255 * p) for p in judgement.forms.tolist()),
        *(topic_id(name) for name in weights["topics"][topics].tolist()),
        *(round(255 * p) for p in judgement.topics[topics].tolist()),
        _hash(" ".join(sorted(people))) & 0xFFFF,
        _hash(" ".join(sorted(set(outline.stems)))),
    )
    return fixed + struct.pack(f"<{len(stems)}I", *stems)


def unpack(traits: bytes) -> Traits:
    if len(traits) < _FIXED.size or traits[0] != _VERSION:
        raise ValueError("This fact was stored by another version of memwell. Upgrade memwell.")
    _, vector, lasting, *numbers, person, gist = _FIXED.unpack_from(traits)
    forms, topics, chances = numbers[:3], numbers[3:-_TOPICS], numbers[-_TOPICS:]
    return Traits(
        vector,
        lasting / 255,
        tuple(p / 255 for p in forms),
        {topic: p / 255 for topic, p in zip(topics, chances, strict=True)},
        person,
        gist,
        struct.unpack_from(f"<{(len(traits) - _FIXED.size) // 4}I", traits, _FIXED.size),
    )


def vector_of(traits: bytes) -> Floats:
    """Return the fact's unit vector."""
    return unit(np.frombuffer(traits, np.int8, MiniLM.dimensions, 1).astype(np.float32))


def topic_id(name: str) -> int:
    return _hash(name) & 0xFFFF


def _hash(name: str) -> int:
    return crc32(name.encode(errors="replace"))

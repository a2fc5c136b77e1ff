"""Finding the few facts that a new one may repeat or end, at a cost that does not grow."""

from collections import defaultdict

import numpy as np

from memwell.facts.traits import unpack, vector_of
from memwell.models.minilm import MiniLM, unit

_OFFERED = 8
# How many of the latest facts are looked at: of all, of a slot, and of those with a word.
_LATEST, _PER_SLOT, _PER_STEM = 64, 256, 24
_SLOT_BONUS, _STEM_BONUS, _UNRELATED = 0.3, 0.2, 0.3


class SimilarFacts:
    """One speaker's facts, indexed by slot (whose home, whose job), by word and by gist."""

    def __init__(self) -> None:
        self._keys: list[int] = []
        self._vectors: list[bytes] = []
        self._slots: defaultdict[int, list[int]] = defaultdict(list)
        self._stems: defaultdict[int, list[int]] = defaultdict(list)
        self._gists: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, key: int, traits: bytes) -> None:
        stored = unpack(traits)
        row = len(self._keys)
        self._keys.append(key)
        self._vectors.append(stored.vector)
        self._gists[stored.gist].append(row)
        for slot in stored.slots():
            self._slots[slot].append(row)
        for stem in stored.stems:
            self._stems[stem].append(row)

    def near(self, traits: bytes) -> list[int]:
        """Return the keys worth passing to `relate`, restatements first."""
        stored = unpack(traits)
        slots = [self._slots[slot] for slot in stored.slots() if slot in self._slots]
        bonuses = dict.fromkeys(range(len(self._keys))[-_LATEST:], 0.0)
        for rows in slots:
            bonuses.update(dict.fromkeys(rows[-_PER_SLOT:], _SLOT_BONUS))
        for stem in stored.stems:
            rows = self._stems.get(stem, [])
            for row in rows[-_PER_STEM:]:
                bonuses[row] = bonuses.get(row, 0) + _STEM_BONUS / len(rows) ** 0.5
        pool = list(bonuses)
        vectors = np.frombuffer(b"".join([self._vectors[row] for row in pool]), np.int8)
        scores = unit(vectors.reshape(-1, MiniLM.dimensions).astype(np.float32)) @ vector_of(traits)
        scores += np.fromiter(bonuses.values(), np.float32)
        best = [pool[at] for at in np.argsort(-scores)[:_OFFERED] if scores[at] > _UNRELATED]
        repeats = self._gists.get(stored.gist, [])[: -_OFFERED - 1 : -1]
        # A slot's latest fact is its likeliest current value, however many earlier ones are closer.
        latest = [rows[-1] for rows in slots]
        return [self._keys[row] for row in dict.fromkeys([*repeats, *best, *latest])]

"""Finding the few facts that a new one may repeat or end, at a cost that does not grow."""

from collections import defaultdict

import numpy as np
import numpy.typing as npt

from memwell.models.minilm import Floats, MiniLM, unit
from memwell.text.words import analyse

_TRAITS_VERSION = b"\x02"
_OFFERED = 4
# How many of the latest facts are looked at: of all, of the same kind, and of those with a word.
_LATEST, _PER_KIND, _PER_TERM = 256, 64, 16
_TERMS = 12
_KIND_BONUS, _TERM_BONUS, _UNRELATED = 0.15, 0.2, 0.42
_ONE_AT_A_TIME = ("name", "language", "home", "work", "diet")
_MAY_CHANGE = {"rule": "language", "household": "home"}
"""News of one kind can change another, as "back to English" and "my wife and I moved" do."""


def traits_of(vector: Floats) -> bytes:
    """Return what is stored with a fact: a version byte, then its MiniLM vector as int8."""
    scaled = np.rint(vector * (127 / max(float(np.abs(vector).max()), 1e-9)))
    return _TRAITS_VERSION + bytes(scaled.astype(np.int8))


def packed_vectors(traits: list[bytes]) -> npt.NDArray[np.int8]:
    return np.frombuffer(b"".join(traits), np.int8).reshape(-1, 1 + MiniLM.dimensions)[:, 1:]


def vectors_of(traits: list[bytes]) -> Floats:
    return unit(packed_vectors(traits).astype(np.float32))


class SimilarFacts:
    """One speaker's facts, which the caller knows by a key, indexed by kind and by word."""

    def __init__(self) -> None:
        self._keys: list[int] = []
        self._traits: list[bytes] = []
        self._by_kind: defaultdict[str | None, list[int]] = defaultdict(list)
        self._by_term: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, key: int, text: str, kind: str | None, traits: bytes) -> None:
        row = len(self._keys)
        self._keys.append(key)
        self._traits.append(traits)
        self._by_kind[kind].append(row)
        for term in _terms(text):
            self._by_term[term].append(row)

    def near(self, text: str, kind: str | None, traits: bytes, most: int = _OFFERED) -> list[int]:
        """Return the keys of the facts that are worth comparing with this one."""
        if not self._keys:
            return []
        same_kind = self._by_kind[kind]
        bonuses = dict.fromkeys(range(len(self._keys))[-_LATEST:], 0.0)
        bonuses.update(dict.fromkeys(same_kind[-_PER_KIND:], _KIND_BONUS))
        for term in _terms(text):
            rows = self._by_term.get(term, [])
            for row in rows[-_PER_TERM:]:
                bonuses[row] = bonuses.get(row, 0) + _TERM_BONUS / len(rows) ** 0.5
        pool = list(bonuses)
        scores = vectors_of([self._traits[row] for row in pool]) @ vectors_of([traits])[0]
        scores += np.fromiter(bonuses.values(), np.float32)
        best = [pool[at] for at in np.argsort(-scores)[:most] if scores[at] > _UNRELATED]
        # The latest home is the likeliest to be current, however many earlier ones are closer.
        changed = _MAY_CHANGE.get(kind or "", kind)
        latest = self._by_kind[changed][-1:] if changed in _ONE_AT_A_TIME else []
        return [self._keys[row] for row in dict.fromkeys([*best, *latest])]


def _terms(text: str) -> list[int]:
    return list(dict.fromkeys(analyse(text[:400]).terms))[:_TERMS]

"""Whether a fact repeats an older one, ends it, or holds beside it."""

import re
from enum import Enum
from typing import NamedTuple

import numpy as np

from memwell.distil.traits import vector_of
from memwell.models.minilm import MiniLM


class Claim(NamedTuple):
    text: str
    traits: bytes


class Relation(Enum):
    SAME = "same"
    ENDS = "ends"
    BOTH = "both"


def relate(older: Claim, newer: Claim) -> Relation:
    old, new = (re.findall(r"\w+", claim.text.casefold()) for claim in (older, newer))
    if old == new:
        return Relation.SAME
    moved = "live" in old and "moved" in new
    return Relation.ENDS if moved else Relation.BOTH


class Candidates:
    def __init__(self) -> None:
        self._keys: list[int] = []
        self._rows = np.zeros((16, MiniLM.dimensions), np.float32)

    def add(self, key: int, traits: bytes) -> None:
        if len(self._keys) == len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros_like(self._rows)])
        self._rows[len(self._keys)] = vector_of(traits)
        self._keys.append(key)

    def near(self, traits: bytes) -> list[int]:
        scores = self._rows[: len(self._keys)] @ vector_of(traits)
        return [self._keys[row] for row in np.argsort(-scores)[:8]]

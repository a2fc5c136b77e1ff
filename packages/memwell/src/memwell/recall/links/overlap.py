"""The rare words and names that statements share with other entries."""

import math
import re
from collections.abc import Sequence

import numpy as np

from memwell.models.minilm import Floats
from memwell.recall.index.arrays import Array, Slots
from memwell.recall.index.entries import Entries
from memwell.text.words import analyse

_RAREST_TERMS = 5
_MOST_HOLDERS = 30
_NAME = re.compile(r" (?<=[\w,] )[\"“*']{0,2}([A-Z]\w+|\d{4}s)")


class Overlap:
    """Compares each text with the entries, by the text's rarest terms that occur elsewhere too."""

    def __init__(self, entries: Entries, usable: Array, texts: Sequence[str]) -> None:
        said = [set(analyse(text).terms) for text in texts]
        terms = list(set().union(*said))
        counts = entries.postings.counts(terms)
        weights = np.log((entries.size + 10) / (np.maximum(counts, 1) + 0.5))
        rarity = dict(zip(terms, weights.tolist(), strict=True))
        shared = {term for term, count in zip(terms, counts.tolist(), strict=True) if count > 1}
        rarest = math.log(entries.size + 10)
        columns: dict[int, int] = {}
        cells = []
        for text, own in zip(texts, said, strict=True):
            total = sum(map(rarity.__getitem__, own))
            names = analyse(" ".join(found)).terms if (found := _NAME.findall(text)) else []
            kept = sorted(sorted(own & shared), key=rarity.__getitem__)[-_RAREST_TERMS:]
            for term in kept:
                column = columns.setdefault(term, len(columns))
                cells += [column, rarity[term] / total, rarity[term] / rarest * (term in names)]
            cells += [0, 0, 0] * (_RAREST_TERMS - len(kept))
        self._cells = np.array(cells, np.float32).reshape(len(texts), _RAREST_TERMS, 3)
        self._terms = max(len(columns), 1)
        self._found = entries.postings.find(list(columns), usable)

    def holders(self) -> Slots:
        """Return the entries that contain one of those terms, if few entries contain that term."""
        term, slot = self._found.term, self._found.slot
        rare: Slots = slot[np.bincount(term)[term] <= _MOST_HOLDERS]
        return rare

    def shares(self, pool: Array) -> tuple[Floats, Floats]:
        """Return how much of each text's words, and of its names, each entry in `pool` contains.

        `pool` has a flag for each slot. Both results have a row for each text.
        """
        slots, inside = pool.nonzero()[0], pool[self._found.slot]
        held = np.zeros((self._terms, len(slots)), np.float32)
        held[self._found.term[inside], slots.searchsorted(self._found.slot[inside])] = 1
        rows = held.take(self._cells[:, :, 0].astype(np.intp), axis=0)
        words, names = (np.einsum("st,stp->sp", self._cells[:, :, each], rows) for each in (1, 2))
        return words, np.minimum(names, 1)

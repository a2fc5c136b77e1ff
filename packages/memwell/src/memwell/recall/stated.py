"""The vectors of one user's facts, for the block.

A fact is often a small part of its turn, as in "traded the van for a hybrid, anyway how do I patch
drywall". The turn's vector then says little of it, but the fact's own vector does.
"""

import numpy as np

from memwell.facts.relate.similar import packed_vectors
from memwell.models.minilm import Floats, MiniLM
from memwell.recall.index import vectors
from memwell.recall.index.arrays import Array, dots, grown, largest
from memwell.recall.index.entries import Entries
from memwell.store import mentions
from memwell.store.database import Transaction
from memwell.store.users import User

_BYTES_AN_ID = 150


class Stated:
    """A row for each mention of a fact. Hold the index's lock to use it.

    A fact that has ended or was withheld since keeps its row, so check what it finds in the store.
    """

    def __init__(self) -> None:
        self._reset(0)

    def _reset(self, forgot_seq: int) -> None:
        self._seq, self._forgot_seq = 0, forgot_seq
        self._rows: dict[str, int] = {}
        self._n = np.zeros(0, np.int64)
        self._length = np.zeros(0, np.float32)
        self._values = np.zeros((0, MiniLM.dimensions), np.int8)

    @property
    def nbytes(self) -> int:
        return self._values.nbytes + len(self._n) * _BYTES_AN_ID

    def catch_up(self, tx: Transaction, user: User) -> None:
        if user.forgot_seq != self._forgot_seq:
            self._reset(user.forgot_seq)
        if user.facts_seq <= self._seq:
            return
        if found := mentions.traits_since(tx, user.owner, self._seq):
            ids, numbers, traits = zip(*found, strict=True)
            rows = [self._rows.setdefault(id, len(self._rows)) for id in ids]
            self._n, self._length, self._values = (
                grown(column, len(self._rows)) for column in (self._n, self._length, self._values)
            )
            packed = packed_vectors(list(traits))
            self._n[rows], self._values[rows] = numbers, packed
            self._length[rows] = np.linalg.norm(packed.astype(np.float32), axis=1)
        self._seq = user.facts_seq

    def nearest(
        self, vector: Floats, entries: Entries, visible: Array, count: int
    ) -> dict[int, float]:
        """Return the entries of the `count` facts nearest to a unit vector, with the cosines."""
        if not (size := len(self._rows)):
            return {}
        packed, factor = vectors.quantize(vector)
        cosines = dots(packed[None], self._values[:size])[0] / self._length[:size] / factor
        slots = entries.n[: entries.size].searchsorted(self._n[:size]).clip(max=entries.size - 1)
        cosines[~visible[slots] | (entries.n[slots] != self._n[:size])] = -np.inf
        rows = sorted(largest(cosines, count).tolist(), key=cosines.__getitem__)
        return {int(self._n[row]): float(cosines[row]) for row in rows}

"""Rows of one width that mostly end in zeros, kept without those zeros."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from memwell.recall.index.arrays import Array, Slots, grown


class Trimmed(NamedTuple):
    """Rows of at most 255 bytes, end to end, each without its trailing zeros."""

    lengths: Array
    content: Array

    @classmethod
    def of(cls, rows: Array) -> "Trimmed":
        width = rows.shape[1]
        ends = (rows > 0) * np.arange(1, width + 1, dtype=np.uint8)
        lengths = ends.max(axis=1, initial=0)
        return cls(lengths, rows[_masks(width).take(lengths, axis=0) > 0])


class Ragged:
    """Reads like a matrix with a row for each slot, which holds zeros until it is `put`."""

    def __init__(self, size: int, columns: int, dtype: type[np.unsignedinteger[Any]]) -> None:
        self._columns, self._dtype = columns, dtype
        self._width = columns * np.dtype(dtype).itemsize
        self._start = np.zeros(size, np.uint32)
        self._length = np.zeros(size, np.uint8)
        self._content = np.zeros(self._width, np.uint8)
        self._used = self._unused = 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._start), self._columns

    @property
    def nbytes(self) -> int:
        return self._start.nbytes + self._length.nbytes + self._content.nbytes

    def reserve(self, size: int) -> None:
        self._start, self._length = grown(self._start, size), grown(self._length, size)

    def take(self, slots: Slots, axis: int = 0) -> Array:
        assert axis == 0
        width, content = self._width, self._content
        # Each row is read at full width, and what belongs to the rows behind it is masked.
        windows: Array = np.ndarray((len(content) - width + 1, width), np.uint8, content, 0, (1, 1))
        rows = windows[self._start.take(slots)]
        rows &= _masks(width).take(self._length.take(slots), axis=0)
        return rows.view(self._dtype)

    def put(self, slots: Slots, parts: Sequence[Trimmed]) -> None:
        """Fill rows that hold zeros. `parts` together have a row for each of `slots`."""
        lengths = np.concatenate([part.lengths for part in parts])
        ends = lengths.cumsum(dtype=np.int64) + self._used
        self._start[slots], self._length[slots] = ends - lengths, lengths
        used = int(ends[-1])
        self._content = grown(self._content, used + self._width)
        np.concatenate([part.content for part in parts], out=self._content[self._used : used])
        self._used = used

    def clear(self, slots: Slots) -> None:
        self._unused += int(self._length[slots].sum())
        self._length[slots] = 0
        if 4 * self._unused > self._used:
            every = np.arange(len(self._start))
            kept = Trimmed.of(self.take(every).view(np.uint8))
            self._content, self._used, self._unused = np.zeros(self._width, np.uint8), 0, 0
            self.put(every, [kept])


@cache
def _masks(width: int) -> Array:
    """Row `n` starts with `n` bytes that have every bit set."""
    return np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)

"""Small array routines that the index shares."""

from typing import Any

import numpy as np
import numpy.typing as npt
import simsimd

from memwell.models.minilm import Floats

Array = npt.NDArray[Any]
Slots = npt.NDArray[np.intp]
"""Row numbers in the index's columns. Slot 0 holds no entry, and means "no neighbour"."""

_LEAST_FINITE = np.finfo(np.float32).min


def grown(column: Array, size: int) -> Array:
    """Return the column with room for `size` rows, leaving spare room so that appends are cheap."""
    if size <= len(column):
        return column
    larger = np.zeros((size + size // 32 + 16, *column.shape[1:]), column.dtype)
    larger[: len(column)] = column
    return larger


def largest(scores: Floats, count: int) -> Slots:
    """Return the places of the largest finite scores, in order of place. Later places win ties."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    places = (scores >= max(least, _LEAST_FINITE)).nonzero()[0]
    if len(places) > count:
        places = np.sort(places[np.argsort(scores[places], kind="stable")[-count:]])
    return places


def dots(few: Array, many: Array) -> Floats:
    """Return the dot product of each row of `few` with each row of `many`, without a copy.

    NumPy's `@` would split a large product among threads, and then wait for any core that is busy.
    """
    return np.asarray(simsimd.cdist(few, many, "dot", out_dtype="float32"))


def paired_dots(left: Array, right: Array) -> Floats:
    """Multiply each int8 row by the same row of the other matrix."""
    return np.asarray(simsimd.dot(left, right, out_dtype="float32"))


def differing_bits(rows: Array, columns: Array) -> Array:
    return np.asarray(simsimd.cdist(rows, columns, "hamming", dtype="bin8", out_dtype="float32"))


def share_of_best(scores: Floats, floor: float = 1e-6) -> Floats:
    return scores / max(float(scores.max()), floor)

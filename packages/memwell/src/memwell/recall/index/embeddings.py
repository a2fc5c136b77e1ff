"""The vectors, token ids and sentences of one user's entries."""

from collections.abc import Sequence

import numpy as np

from memwell.models.minilm import Floats
from memwell.recall.index import sentences, vectors
from memwell.recall.index.arrays import Slots, dots, grown
from memwell.recall.index.packs import Embedded
from memwell.recall.index.ragged import Ragged

_PRIOR_SCALE = 4 * 800
"""Added to the divisor of the mean vector, as if there were four more vectors of zeros.

Otherwise the mean of a lone entry would be its own vector, and subtracting it would leave nothing.
"""


class Embeddings:
    """A row for each slot.

    `values` is the entry's unit vector times its `scale`, as int8. An entry that is not embedded
    has a scale of 0.
    """

    def __init__(self) -> None:
        self.scale = np.zeros(1, np.float32)
        self._reset(0, 0)

    def _reset(self, kept: int, dimensions: int) -> None:
        size = len(self.scale)
        self.scale = np.zeros(size, np.float32)
        self.tokens = Ragged(size, kept, np.uint16)
        self.sentences = Ragged(size, kept and sentences.SIZE, np.uint8)
        self.values = np.zeros((size, dimensions), np.int8)
        # Whole numbers, so that the mean does not depend on the order of arrival.
        self._sum = np.zeros(dimensions, np.int64)
        self._scales = 0

    @property
    def nbytes(self) -> int:
        arrays = self.scale.nbytes + self.values.nbytes + self._sum.nbytes
        return arrays + self.tokens.nbytes + self.sentences.nbytes

    def reserve(self, size: int) -> None:
        self.scale = grown(self.scale, size)
        self.values = grown(self.values, size)
        self.tokens.reserve(size)
        self.sentences.reserve(size)

    def clear(self, slots: Slots) -> None:
        if len(slots := slots[self.scale[slots] > 0]):
            self._sum, self._scales = self._without(slots)
            self.scale[slots] = self.values[slots] = 0
            self.tokens.clear(slots)
            self.sentences.clear(slots)

    def put(self, parts: Sequence[tuple[Slots, Embedded]]) -> None:
        """Fill slots that were cleared.

        The last part sets the shape. A part of another shape came from another model, and is
        dropped.
        """
        shapes = [(part.kept, part.values.shape[1]) for _, part in parts]
        if shapes[-1] != (self.tokens.shape[1], self.values.shape[1]):
            self._reset(*shapes[-1])
        parts = [part for part, shape in zip(parts, shapes, strict=True) if shape == shapes[-1]]
        for some, part in parts:
            self.values[some] = part.values
            self._sum += part.total
        slots = np.concatenate([some for some, _ in parts])
        self.scale[slots] = scales = np.concatenate([part.scale for _, part in parts])
        self._scales += int(scales.sum())
        self.tokens.put(slots, [part.tokens for _, part in parts])
        self.sentences.put(slots, [part.sentences for _, part in parts])

    def mean(self, hidden: Slots) -> Floats | None:
        """Return the mean vector of the entries that are not hidden, if any is embedded."""
        total, scales = self._without(hidden) if len(hidden) else (self._sum, self._scales)
        return (total / (scales + _PRIOR_SCALE)).astype(np.float32) if scales else None

    def cosines(self, few: Slots, many: Slots | slice, mean: Floats | None = None) -> Floats:
        """Return cosines between entries, after subtracting `mean` if it is given.

        There is a row for each of `few`. An entry that is not embedded has a cosine of 0 to all.
        """
        scales = self.scale[few], self.scale[many]
        if not (self.values.shape[1] and len(scales[0]) and len(scales[1])):
            return np.zeros((len(scales[0]), len(scales[1])), np.float32)
        rows, columns = self.values[few], self.values[many]
        left, right = (np.sign(scale) / np.maximum(scale, 1) for scale in scales)
        products = dots(rows, columns)
        products *= right
        products *= left[:, None]
        if mean is None:
            return products
        packed, factor = vectors.quantize(mean)
        half = float(mean @ mean) / 2
        a = dots(packed[None], rows)[0] * left / factor - half
        b = dots(packed[None], columns)[0] * right / factor - half
        products -= a[:, None] + b
        products *= (left > 0)[:, None] * np.maximum(1 - 2 * a, 1e-4)[:, None] ** -0.5
        products *= (right > 0) * np.maximum(1 - 2 * b, 1e-4) ** -0.5
        return products

    def nearness(self, slots: Slots, vector: Floats | None) -> Floats:
        """Return each entry's cosine to a unit vector, or 0 where the two cannot be compared."""
        if vector is None or len(vector) != self.values.shape[1] or not len(slots):
            return np.zeros(len(slots), np.float32)
        packed, factor = vectors.quantize(vector)
        products = dots(packed[None], self.values[slots])[0]
        cosines: Floats = products / np.maximum(self.scale[slots], 1) / np.float32(factor)
        return cosines

    def _without(self, slots: Slots) -> tuple[Slots, int]:
        slots = slots[self.scale[slots] > 0]
        scales = int(self.scale[slots].sum(dtype=np.int64))
        return self._sum - self.values[slots].sum(axis=0, dtype=np.int64), self._scales - scales

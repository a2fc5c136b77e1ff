"""The vectors, token ids and sentences of one user's entries."""

from collections.abc import Sequence

import numpy as np

from memwell.models.minilm import Floats
from memwell.recall.index import sentences, vectors
from memwell.recall.index.arrays import Slots, dots, grown

_BATCH = 2048
"""Rows unpacked at once: few enough to stay in the processor's cache."""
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
        self.tokens = np.zeros((size, kept), np.uint16)
        self.sentences = np.zeros((size, kept and sentences.SIZE), np.uint8)
        self.values = np.zeros((size, dimensions), np.int8)
        # Whole numbers, so that the mean does not depend on the order of arrival.
        self._sum = np.zeros(dimensions, np.int64)
        self._scales = 0

    @property
    def nbytes(self) -> int:
        columns = (self.scale, self.tokens, self.sentences, self.values, self._sum)
        return sum(column.nbytes for column in columns)

    def reserve(self, size: int) -> None:
        self.scale = grown(self.scale, size)
        self.tokens = grown(self.tokens, size)
        self.sentences = grown(self.sentences, size)
        self.values = grown(self.values, size)

    def clear(self, slots: Slots) -> None:
        self._sum, self._scales = self._without(slots)
        self.scale[slots] = self.tokens[slots] = self.sentences[slots] = self.values[slots] = 0

    def put(self, slots: Slots, stored: Sequence[bytes]) -> None:
        """Fill slots that were cleared.

        The last vector in `stored` sets the shape. A vector of another shape came from another
        model, and is dropped.
        """
        size = len(stored[-1])
        version, kept, _ = vectors.HEADER.unpack_from(stored[-1])
        if version != vectors.VERSION:
            raise ValueError(f"These vectors have format {version}. Upgrade memwell to read them.")
        dimensions = size - vectors.start_of_vector(kept)
        if (kept, dimensions) != (self.tokens.shape[1], self.values.shape[1]):
            self._reset(kept, dimensions)
        if len(set(map(len, stored))) > 1:
            slots = slots[[len(each) == size for each in stored]]
            stored = [each for each in stored if len(each) == size]
        record = np.dtype(
            [
                ("", "<u2"),
                ("scale", "<u2"),
                ("ids", "<u2", (kept,)),
                ("sentences", "u1", self.sentences.shape[1:]),
                ("row", "i1", (dimensions,)),
            ]
        )
        for start in range(0, len(stored), _BATCH):
            records = np.frombuffer(b"".join(stored[start : start + _BATCH]), record)
            batch = slots[start : start + _BATCH]
            self.scale[batch] = records["scale"]
            self.tokens[batch] = records["ids"]
            self.sentences[batch] = records["sentences"]
            self.values[batch] = records["row"]
            self._sum += records["row"].sum(axis=0, dtype=np.int32)
            self._scales += int(records["scale"].sum())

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

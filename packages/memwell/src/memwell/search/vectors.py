"""An entry's stored vectors."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from memwell.models.minilm import Floats, unit
from memwell.models.reading import Reading


class TextEmbedder(Protocol):
    """A replacement for the built-in model: unit rows of any dimension, and no token vectors."""

    name: str

    def embed_all(self, texts: Sequence[str]) -> Floats: ...


def _pack(vector: Floats) -> bytes:
    return np.rint(vector * 127).astype(np.int8).tobytes()


def from_reading(reading: Reading, role: str) -> bytes:
    return _pack(unit(reading.opening().mean(axis=0)))


def from_embedder(embedder: TextEmbedder, texts: Sequence[str]) -> list[bytes]:
    return [_pack(row) for row in embedder.embed_all(texts)]

"""An entry's stored vectors. The format is described in docs/ranking.md."""

import struct
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import numpy.typing as npt

from memwell.models.minilm import WINDOW, Floats, MiniLM, unit
from memwell.models.reading import Reading
from memwell.recall.index import sentences, tokens, translation

VERSION = 1
HEADER = struct.Struct("<BBH")
"""The version, the number of token ids, and the scale of the vector."""

_OPENING = 4096
"""Characters that are tokenized. The rest of a long turn is found by keyword."""
_REPLY_WINDOW = 96
"""A long reply names its subject early, and a pass costs time by the token."""
EMBEDDER_OPENING = 2000


class TextEmbedder(Protocol):
    """A replacement for the built-in model: unit rows of any dimension, and no token vectors."""

    name: str

    def embed_all(self, texts: Sequence[str]) -> Floats: ...


def quantize(vector: Floats) -> tuple[npt.NDArray[np.int8], int]:
    """Return a vector as bytes, and the whole number that it was multiplied by."""
    scale = max(1, int(127 / max(float(np.abs(vector).max()), 0.002)))
    return np.rint(vector * scale).astype(np.int8), scale


def from_reading(reading: Reading, role: str) -> bytes:
    """Return what is stored for a text that a built-in model reads, in one pass."""
    text = reading.text
    ids = reading.ids if len(text) <= _OPENING else reading.model.tokenize(text[:_OPENING])
    window = WINDOW if role == "user" else _REPLY_WINDOW
    each = reading.run(ids[:window])
    vector = whole = unit(each.mean(axis=0))
    if not isinstance(reading.model, MiniLM):
        vector, ids = translation.vector(each), translation.english_tokens(ids, each)
    kept = tokens.meaningful(ids)[: tokens.KEPT]
    padded = struct.pack(f"<{len(kept)}H{2 * (tokens.KEPT - len(kept))}x", *kept)
    return _pack(vector, padded, sentences.pack(ids[:window], each[1:-1], whole))


def from_embedder(embedder: TextEmbedder, texts: Sequence[str]) -> list[bytes]:
    """Return what is stored for each text when another embedder replaces the built-in model."""
    rows = embedder.embed_all([text[:EMBEDDER_OPENING] for text in texts])
    return [_pack(row) for row in rows]


def vector_of(stored: bytes) -> Floats:
    """Return the unit vector that is in an entry's stored vectors."""
    _, kept, _ = HEADER.unpack_from(stored)
    return unit(np.frombuffer(stored, np.int8, offset=start_of_vector(kept)).astype(np.float32))


def start_of_vector(kept: int) -> int:
    """Token ids and sentences come first, where there are any."""
    return HEADER.size + (kept and 2 * kept + sentences.SIZE)


def _pack(vector: Floats, ids: bytes = b"", parts: bytes = b"") -> bytes:
    values, scale = quantize(vector)
    return HEADER.pack(VERSION, len(ids) // 2, scale) + ids + parts + values.tobytes()

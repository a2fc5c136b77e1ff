"""What is stored with a fact so that it can be related to others without the model."""

import numpy as np

from memwell.models.minilm import Floats, MiniLM, unit

_VERSION = b"\x01"


def pack(vector: Floats) -> bytes:
    scaled = vector * (127 / max(float(np.abs(vector).max()), 1e-9))
    return _VERSION + np.rint(scaled).astype(np.int8).tobytes()


def vector_of(traits: bytes) -> Floats:
    """Return the fact's unit vector."""
    return unit(np.frombuffer(traits, np.int8, MiniLM.dimensions, 1).astype(np.float32))

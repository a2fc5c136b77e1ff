"""What each of the model's tokens means by itself, cut to one bit a dimension."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

FILE = Path(__file__).with_name("tokens.npy")
KEPT = 64
"""Tokens stored with an entry."""


class Vocabulary(NamedTuple):
    bits: npt.NDArray[np.uint8]
    meaningful: bytes
    """Zero for a stop word, a mark, or a token of a script that the model cannot read."""


@cache
def vocabulary() -> Vocabulary:
    bits = np.load(FILE)
    return Vocabulary(bits, bits.view(np.uint64).any(axis=1).tobytes())


def meaningful(ids: list[int]) -> list[int]:
    """Return the distinct tokens that carry meaning, in order."""
    flags = vocabulary().meaningful
    return [token for token in dict.fromkeys(ids) if flags[token]]

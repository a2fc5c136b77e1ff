"""What ranking knows of an English text, estimated for a text in another language.

Ranking was fitted on English. It uses a text's vector, the text's tokens, and cues such as "this
question asks about the user". All three are predicted here from the multilingual model's token
vectors, so that one index and one set of weights serve every language.
"""

from functools import cache
from pathlib import Path

import numpy as np

from memwell.models.minilm import Floats, unit
from memwell.models.tensors import fitted
from memwell.recall.index import tokens
from memwell.recall.index.arrays import Array, differing_bits, dots

FILE = Path(__file__).with_name("translation.npz")

_MARKS = {5: 1012, 30: 1012, 125: 1012, 38: 999, 32: 1029, 1245: 1029}
"""The multilingual model's token ids for . 。 । ! ? and ؟, mapped to the English model's."""
_CONTENT = 0.24
"""A token whose predicted bits are weaker than this, on average, is a stop word."""
_COMMON = 14_000
"""The English vocabulary lists common words first, and only those are searched."""


def pooled(each: Floats) -> Floats:
    """Return the one row that stands for a text's token vectors."""
    return unit(each.mean(axis=0, keepdims=True))


def vector(each: Floats) -> Floats:
    """Return the unit vector that MiniLM would give the text in English."""
    row = pooled(each)
    return unit(_layer("direct", row) + _layer("output", _layer("hidden", row).clip(min=0)))[0, :]


def english_tokens(ids: list[int], each: Floats) -> list[int]:
    """Return the nearest English token for each token that was read, or 0 for a stop word."""
    predicted = _layer("bits", each[1:-1])
    has_content = np.abs(predicted).mean(axis=1) > _CONTENT
    found = np.zeros(len(predicted), np.intp)
    if has_content.any():
        candidates, bits = _candidates()
        signs = np.packbits(predicted[has_content] > 0, axis=1)
        found[has_content] = candidates[differing_bits(signs, bits).argmin(axis=1)]
    return [_MARKS.get(id, english) for id, english in zip(ids, found.tolist(), strict=False)]


def cues(each: Floats) -> list[bool]:
    """Say which cues the query would have in English, in the order of `query.cues_of`."""
    return list((_layer("cues", pooled(each))[0] > 0).tolist())


def _layer(name: str, rows: Floats) -> Floats:
    return dots(rows, _weights()[f"{name}.weight"]) + _weights()[f"{name}.bias"]


@cache
def _weights() -> dict[str, Floats]:
    return fitted(FILE)


@cache
def _candidates() -> tuple[Array, Array]:
    bits = tokens.vocabulary().bits[:_COMMON]
    ids = np.flatnonzero(bits.any(axis=1))
    return ids, bits[ids]

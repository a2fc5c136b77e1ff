"""How a turn's sentences differ in meaning from the turn as a whole.

A turn of a chat often thanks, tells some news and asks a question. Its one vector blurs the three.
"""

import numpy as np

from memwell.models.minilm import Floats, unit
from memwell.recall.index.arrays import Array, differing_bits

STATEMENTS = 3
PARTS = STATEMENTS + 1
"""The statements, joined into at most three parts, and then all the questions as one."""
SIZE = PARTS * (384 // 8 + 1)
"""In bytes: the signs of each part's difference from the whole, and then each one's length."""

_FULL_STOP, _EXCLAMATION, _QUESTION = 1012, 999, 1029
_ENDS = frozenset((_FULL_STOP, _EXCLAMATION, _QUESTION))
_SHORTEST = 4
"""In tokens. A shorter sentence stays with its neighbour."""
_STEPS = 200


def pack(ids: list[int], vectors: Floats, whole: Floats) -> bytes:
    """Return the stored form of a text's sentences: `SIZE` bytes.

    The arguments are the text's tokens, each token's vector, and the unit vector of the whole text.
    """
    starts = [0]
    for end, token in enumerate(ids[: 1 - _SHORTEST], 1):
        if token in _ENDS and end - starts[-1] > _SHORTEST and end + _SHORTEST <= len(ids):
            starts.append(end)
    if len(starts) == 1:
        return bytes(SIZE)
    asks = [ids[end - 1] == _QUESTION for end in (*starts[1:], len(ids))]
    stated = [place for place, asking in enumerate(asks) if not asking]
    members = np.zeros((PARTS, len(starts)), np.float32)
    members[STATEMENTS] = asks
    for part in range(STATEMENTS):
        first, last = (len(stated) * edge // STATEMENTS for edge in (part, part + 1))
        members[part, stated[first : max(last, first + 1)]] = 1
    parts = unit(members @ np.add.reduceat(vectors, starts))
    differences = (parts - whole) * members.any(axis=1, keepdims=True)
    lengths = np.minimum(np.linalg.norm(differences, axis=1) * _STEPS, 255)
    return bytes(np.packbits(differences > 0)) + bytes(lengths.astype(np.uint8))


def gains(signs: Array, stored: Array) -> Floats:
    """Estimate how much nearer to the query each part of a turn is than the whole turn.

    The result has a row for each part and a column for each turn.
    """
    differing = differing_bits(signs[None], stored[:, :-PARTS].reshape(-1, len(signs)))
    half = 4 * len(signs)
    nearer = (half - differing.reshape(-1, PARTS)) * stored[:, -PARTS:]
    scaled: Floats = np.multiply(nearer.T, np.float32(np.pi / 2 / half / _STEPS), order="C")
    return scaled

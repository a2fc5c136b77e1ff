"""Hashed n-grams of words, letters and cues, which need no model and suit any script."""

import re
from itertools import combinations, pairwise
from zlib import crc32

import numpy as np
import numpy.typing as npt

from memwell.distil.words import Wording
from memwell.models.minilm import Floats

BUCKETS = 1 << 15

_NUMBER = re.compile(r"\d+")
_MIX = np.uint32(0x9E3779B1)
_MARKS = frozenset('?:"“«「(')
_SILENT = frozenset(["small", "link", "filler", "and"])
# Letters outnumber words and cues by far, so each kind is scaled to a length of its own.
_LENGTHS = np.array([0.7, 0.6, 0.6], np.float32)

Grams = tuple[npt.NDArray[np.intp], Floats]
"""Buckets and their values. A bucket may come twice."""


def grams(wording: Wording) -> Grams:
    tokens = _NUMBER.sub("0", " ".join(word.text for word in wording.words)).rstrip(".。! ").split()
    words = {*tokens, *map(" ".join, pairwise(["^", *tokens, "$"])), " ".join(["^", *tokens[:2]])}
    kinds = [_letters(" ".join(tokens)), _hashed(words), _hashed(_cues(wording))]
    sizes = np.array([len(kind) for kind in kinds])
    values = _LENGTHS / np.sqrt(np.maximum(sizes, 1), dtype=np.float32)
    return (np.concatenate(kinds) >> 17).astype(np.intp), np.repeat(values, sizes)


def _hashed(names: set[str]) -> npt.NDArray[np.uint32]:
    return np.array([crc32(name.encode(errors="replace")) for name in sorted(names)], np.uint32)


def _letters(text: str) -> npt.NDArray[np.uint32]:
    letters = np.frombuffer(f" {text} ".encode("utf-32-le", "replace"), np.uint32)
    rolling = [letters * _MIX]
    for length in range(1, 5):
        rolling.append((rolling[-1][:-1] + letters[length:]) * _MIX)
    return np.concatenate(rolling[2:])


def _cues(wording: Wording) -> set[str]:
    """Name the cues, their pairs and their order, alike in every language."""
    order = []
    for word in wording.words:
        cues = ["@" if cue[0] == "@" else cue for cue in word.cues if cue not in _SILENT]
        order += cues or ([word.text] if word.text in _MARKS else [])
    present = set(order)
    if not present & {"i", "my", "we"}:
        present.add("nobody")
    present.add(f"length{min(len(wording.words), 32).bit_length()}")
    opening = [word.cues[0] if word.cues else "word" for word in wording.words[:2]]
    return {
        *(f"<{cue}" for cue in present),
        *map("&".join, combinations(sorted(present), 2)),
        *map(">".join, pairwise(["^", *order, "$"])),
        "^" + "".join(opening[:1]),
        "^^" + " ".join(opening),
    }

"""Hashed n-grams of words, letters and cues, which need no model and suit any script."""

import re
from itertools import combinations, groupby, pairwise
from zlib import crc32

import numpy as np
import numpy.typing as npt

from memwell.models.minilm import Floats
from memwell.text.languages import Hashes, runs
from memwell.text.wording import Wording

BUCKETS = 1 << 18
SHARING = 3
"""The low bits of a bucket that the network, whose rows are wide, does without."""

_NUMBER = re.compile(r"\d+")
_MARKS = frozenset('?:"“«「(')
_SILENT = frozenset(["small", "link", "filler", "and"])
# Letters outnumber words and cues by far, so each kind is scaled to a length of its own.
_LENGTHS = np.array([0.7, 0.6, 0.6, 0.5], np.float32)

Grams = tuple[npt.NDArray[np.intp], Floats]
"""Buckets and their values. A bucket may come twice."""


def grams(wording: Wording) -> Grams:
    tokens = _NUMBER.sub("0", " ".join(word.text for word in wording.words)).rstrip(".。! ").split()
    words = {*tokens, *map(" ".join, pairwise(["^", *tokens, "$"])), " ".join(["^", *tokens[:2]])}
    kinds = [runs(" ".join(tokens), 3, 5), *map(hashed, (words, _cues(wording), _grammar(wording)))]
    sizes = np.array([len(kind) for kind in kinds])
    values = _LENGTHS / np.sqrt(np.maximum(sizes, 1), dtype=np.float32)
    return (np.concatenate(kinds) >> 14).astype(np.intp), np.repeat(values, sizes)


def hashed(names: set[str]) -> Hashes:
    return np.array(sorted(crc32(name.encode(errors="replace")) for name in names), np.uint32)


def _grammar(wording: Wording) -> set[str]:
    """Name the sentence's build without its vocabulary: known words, and the others' endings."""
    words = [word for word in wording.words if word.text not in ".。!"]
    if wording.language == "en" or not words:
        return set()
    if wording.language in ("zh", "ja"):
        # Hiragana and known words carry the grammar; a run of anything else counts as one word.
        marked = (w.text if w.cues or "\u3000" < w.text < "\u30a0" else "*" for w in words)
        build = [part for part, _ in groupby(marked)]
    else:
        build = [
            w.text if w.cues else "*" if w.capital and at else "-" + w.text[-2:]
            for at, w in enumerate(words)
        ]
    first, last = words[0].text, "".join(build[-3:])
    names = {
        *build,
        *map(" ".join, pairwise(["^", *build, "$"])),
        *(f"^{first[-size:]}" for size in (1, 2, 3)),
        *(f"{last[-size:]}$" for size in (1, 2, 3, 4)),
    }
    return {wording.language + name for name in names}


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

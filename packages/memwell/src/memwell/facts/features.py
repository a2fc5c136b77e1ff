"""A text as the arrays that the fact models read. Training builds its examples with this code."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
import numpy.typing as npt

from memwell.models.minilm import Floats, MiniLM
from memwell.text.sentences import Span
from memwell.text.words import is_unspaced, word_spans

BUCKETS = 2**15
SPELLINGS = 4
SHAPES = ("title", "upper", "digit", "sentence", "line", "paragraph", "quoted", "asks", "earlier")
EARLIER_WORDS = 14
"""How much of the turn before is read: enough for the question that a short reply answers."""

_QUOTES = frozenset('"“”„«»「」')


class Features(NamedTuple):
    """One row for each word or punctuation mark."""

    spellings: npt.NDArray[np.int32]
    shapes: Floats
    vectors: Floats


def features(text: str, sentences: Sequence[list[Span]], vectors: Floats) -> Features:
    """Describe the words of some sentences of a text. `vectors` has a row for each word."""
    spans = [span for words in sentences for span in words]
    shapes, end, quoted = [], 0, False
    for words in sentences:
        asks = text[words[-1][0]] in "?？؟"
        breaks = text.count("\n", end, words[0][0]) if end else 0
        for place, (start, end) in enumerate(words):
            word, first = text[start:end], place == 0
            quoted ^= word in _QUOTES and not text[start - 1 : start].isdigit()  # not 5'10"
            case = (word.istitle(), len(word) > 1 and word.isupper(), word[0].isdigit())
            shapes.append(
                (*case, first, first and breaks > 0, first and breaks > 1, quoted, asks, 0)
            )
    return Features(_spelled(text, spans), np.array(shapes, np.float32), vectors)


def after(earlier: str, own: Features) -> Features:
    """Put the last words of the turn before in front, by their spelling alone."""
    tail = earlier[-12 * EARLIER_WORDS :]
    spans = word_spans(tail, 0, len(tail))[-EARLIER_WORDS:]
    if not spans:
        return own
    shapes = np.zeros((len(spans), len(SHAPES)), np.float32)
    shapes[:, -1] = 1
    vectors = np.zeros((len(spans), MiniLM.dimensions), np.float32)
    return Features(
        np.concatenate((_spelled(tail, spans), own.spellings)),
        np.concatenate((shapes, own.shapes)),
        np.concatenate((vectors, own.vectors)),
    )


def _spelled(text: str, spans: list[Span]) -> npt.NDArray[np.int32]:
    # In a script without spaces each character is a word, so its neighbours complete it.
    rows = [
        _hashed(text[start], text[start - 1 : end], text[start : end + 1], text[start : end + 2])
        if is_unspaced(text[start])
        else _spellings(text[start : min(end, start + 24)])
        for start, end in spans
    ]
    return np.array(rows, np.int32)


@lru_cache(maxsize=8192)
def _spellings(word: str) -> tuple[int, ...]:
    """Hash the word and its ends, which a typo or an inflection mostly leaves alone."""
    word = word.casefold().replace("’", "'")
    return _hashed(word, f"<{word[:3]}", f"<{word[:5]}", f"{word[-3:]}>")


def _hashed(*parts: str) -> tuple[int, ...]:
    return tuple(crc32(part.encode(errors="replace")) % BUCKETS for part in parts)

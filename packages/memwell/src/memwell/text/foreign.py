"""Telling whether a text is in a language other than English.

Each sentence is judged by itself: by its script or, in Latin letters, by a fitted table that says
how foreign each run of letters looks. Code, logs and names count as English.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import regex

TABLE = Path(__file__).with_name("foreign.bin")
BITS = 16
STEPS = 16
"""The table holds log odds times this."""

_OPENING = 1000
"""Only this many characters are judged: about as many as a model reads for search."""
_FEWEST_WORDS = 3
"""A sentence in Latin letters needs this many words to count as foreign, or one less in a question.

So "bon appétit" and "Los Angeles" count as English.
"""
_LIKELY, _SURE = 1.0, 3.0
"""The log odds from which a sentence in Latin letters is foreign, and is surely so.

English that is mostly names, as in "Call me Ezekiel, never Zeke", can lie between the two.
"""
_SHARE = 0.3
"""A text is foreign if at least this share of its words are.

The share can be low because the multilingual model reads English too.
"""

# No other widely written language has these words.
_ENGLISH = frozenset(
    """the and you your that this with have what when where which how for from are my it it's i'm
    can should would about they she his there""".split()  # noqa: SIM905
)
_BREAK = re.compile(r"[\n。！？]|[.!?:;]\s|[\"“”„«»`]")
_CODE = re.compile(r"[={}\[<\\_|]|\w\(")
_LATIN_WORD = re.compile(r"(?<![\w./@-])[a-zß-öø-ɏḀ-ỿ]+(?:'[a-zß-öø-ɏ]+)?(?![\w/@(=]|\.\w)")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_OTHER_WORD = regex.compile(
    rf"[{_UNSPACED}]{{1,2}}|\p{{Hangul}}+|[[\p{{L}}\p{{M}}]--\p{{Latin}}--\p{{Common}}--\p{{Inherited}}]"
    r"[[\p{L}\p{M}]--\p{Latin}]+",
    regex.V1,
)
_MIX = np.uint32(0x9E3779B1)


class Sentence(NamedTuple):
    latin: list[str]
    """Its words in Latin letters."""
    others: int
    """How many other words it has. Two Chinese characters count as one."""
    is_code: bool


def is_foreign(text: str) -> bool:
    return _foreign_words(text, surely=False) > 0


def surely_foreign_words(text: str) -> int:
    """Count the foreign words of the text's opening, or return 0 if it may be English.

    Only such words are a reason to download or load the multilingual model.
    """
    return _foreign_words(text, surely=True)


def _foreign_words(text: str, *, surely: bool) -> int:
    text = text[:_OPENING].lower()
    if text.isascii():
        words = text.split()
        if 4 * sum(map(_ENGLISH.__contains__, words)) >= len(words):
            return 0
    foreign = total = 0
    fewest = _FEWEST_WORDS - text.endswith("?")
    odds = 0 if text.startswith(("¿", "¡")) else _SURE if surely else _LIKELY
    for sentence in sentences(text):
        count = len(sentence.latin) + sentence.others
        total += count
        # A letter or two of another script among signs is a formula, or a drawn face.
        if not (surely and sentence.is_code and sentence.others < _FEWEST_WORDS):
            foreign += count * _is_foreign(sentence, fewest, odds)
    return foreign if foreign >= _SHARE * total else 0


def sentences(lowered: str) -> Iterator[Sentence]:
    for part in _BREAK.split(lowered.replace("’", "'")):
        others = 0 if part.isascii() else len(_OTHER_WORD.findall(part))
        yield Sentence(_LATIN_WORD.findall(part), others, bool(_CODE.search(part)))


def _is_foreign(sentence: Sentence, fewest: int, odds: float) -> bool:
    latin, others, is_code = sentence
    english = sum(map(_ENGLISH.__contains__, latin))
    # An English sentence may hold a name in any script, and a Chinese one several English terms.
    if others and (others > len(latin) if english else 3 * others >= len(latin)):
        return True
    if is_code or 4 * english >= len(latin):
        return False
    return len(latin) >= fewest and _odds(latin) > odds


def buckets(words: list[str]) -> npt.NDArray[np.uint32]:
    """Return the table's place for every run of two to five letters."""
    letters = np.frombuffer(f" {' '.join(words)} ".encode("utf-32-le"), np.uint32)
    runs = [letters * _MIX]
    for length in range(1, 5):
        runs.append((runs[-1][:-1] + letters[length:]) * _MIX)
    return np.concatenate(runs[1:]) >> np.uint32(32 - BITS)


def _odds(words: list[str]) -> float:
    places = buckets(words)
    return float(_table().take(places).sum() / STEPS / len(places) ** 0.5)


@cache
def _table() -> npt.NDArray[np.int8]:
    return np.fromfile(TABLE, np.int8)

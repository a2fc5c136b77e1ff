"""Which language a sentence is in: by its script, or by its runs of letters."""

import re
import unicodedata
from functools import cache
from pathlib import Path

import numpy as np
import numpy.typing as npt

LATIN = ("en", "es", "fr", "de", "it", "pt", "nl", "pl")
"""The languages that share a script, in the order of the fitted table's columns."""
UNKNOWN = "other"
BITS = 14

Hashes = npt.NDArray[np.uint32]

_MIX = np.uint32(0x9E3779B1)
_SCRIPTS = {"HIRAGANA": "ja", "KATAKANA": "ja", "CJK": "zh", "CYRILLIC": "ru"}
# "I live in Porto" is not Portuguese. German loses its nouns, and is known by the rest.
_NAME = re.compile(r" [A-ZÀ-Þ][a-zß-ž]+")
_LAST_LATIN = "\u036f"
# In the table's units: what a known word is worth, and English's start, for the sake of names.
_VOTE, _START = 30, 20


def runs(text: str, shortest: int, longest: int) -> Hashes:
    """Hash every run of characters. Only the high bits are well mixed."""
    letters = np.frombuffer(f" {text} ".encode("utf-32-le", "replace"), np.uint32)
    rolling = [letters * _MIX]
    for length in range(1, longest):
        rolling.append((rolling[-1][:-1] + letters[length:]) * _MIX)
    return np.concatenate(rolling[shortest - 1 :])


def buckets(text: str) -> Hashes:
    return runs(text.lower(), 2, 4) >> np.uint32(32 - BITS)


def language_of(text: str, english_words: int) -> str:
    """Name the language, given how many of the words are in the English lexicon."""
    if not text.isascii() and (by_script := _by_script(text, english_words)):
        return by_script
    scores = _table().take(buckets(_NAME.sub("", text)), axis=0).sum(axis=0)
    scores[0] += _START + _VOTE * english_words
    return LATIN[scores.argmax()]


def _by_script(text: str, english_words: int) -> str | None:
    letters = [letter for letter in text if letter > _LAST_LATIN and letter.isalpha()]
    scripts = {unicodedata.name(letter, "").partition(" ")[0] for letter in letters}
    if len(letters) < 2 or len(letters) < 3 * english_words or scripts <= {"LATIN", "FULLWIDTH"}:
        return None  # An English sentence may hold a name in any script.
    return next((language for name, language in _SCRIPTS.items() if name in scripts), UNKNOWN)


@cache
def _table() -> npt.NDArray[np.int8]:
    """Return the log likelihood of each bucket in each language, in eighths."""
    return np.fromfile(Path(__file__).with_name("languages.bin"), np.int8).reshape(-1, len(LATIN))

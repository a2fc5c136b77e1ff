"""Keyword analysis: text to hashed terms."""

import threading
import unicodedata
import zlib
from array import array

import regex
import Stemmer

_DENSE = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}"
_WORD = regex.compile(rf"([{_DENSE}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_DENSE}]]+)", regex.V1)
_STOP = frozenset("a an and are did do does i in is me my of the to was what when where".split())
_local = threading.local()


def term_ids(text: str) -> list[int]:
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    terms: list[str] = []
    for run, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        if run:
            terms += [run[i : i + 2] for i in range(max(1, len(run) - 1))]
        elif word not in _STOP:
            terms.append(_local.stemmer.stemWord(word))
    return sorted({zlib.crc32(term.encode()) for term in terms})


def keywords(text: str) -> bytes:
    """Return what is stored with a turn so that it can be found by keyword."""
    return array("I", term_ids(text)).tobytes()

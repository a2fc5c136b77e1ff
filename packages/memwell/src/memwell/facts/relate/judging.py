"""Deciding whether a newer statement ends an older one, repeats it, or takes it back."""

import re
from typing import Literal, NamedTuple

from cachetools import LRUCache

from memwell.facts.relate import pairs
from memwell.models.reading import Reader, Reading
from memwell.text.normal import normalized
from memwell.text.sentences import sentences
from memwell.text.words import word_spans

# An ending hides a statement, so it has to be nearly sure. In doubt the block shows both.
ENDS = 0.85
_TAKES_BACK = 0.5
_REMEMBERED = 32
_IN_YEAR = re.compile(r" in (?:19|20)\d\d\b")
_DIGIT = re.compile(r"\d")
_SHORT_FORMS = {"i am": "im", "i have": "ive", "do not": "dont", "can not": "cant"}
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")

Verdict = Literal["ends", "same", "both"]


class Claim(NamedTuple):
    text: str
    year: int
    """When it was said."""
    kind: str | None = None
    passing: bool = False
    leans: bool = False
    """Without the words before it, what it is about is unknown."""


def plain_words(text: str) -> str:
    """Return what is equal for two statements that differ only in how they were typed."""
    text = normalized("NFKC", text).casefold().replace("’", "").replace("'", "")
    words = (text[start:end] for start, end in word_spans(text, 0, len(text)))
    plain = " ".join(word for word in words if word not in ".,!。")
    for long, short in _SHORT_FORMS.items():
        plain = f" {plain} ".replace(f" {long} ", f" {short} ").strip()
    return plain


class Judge:
    """Keeps the statements that it read last, since each is compared with several others."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._read: LRUCache[str, pairs.Read] = LRUCache(_REMEMBERED)

    def read(self, text: str, turn: Reading | None = None) -> pairs.Read:
        """With `turn`, a statement that is all of its turn needs no further pass."""
        if text not in self._read:
            reading = turn if turn and turn.text == text else self._reader.reading(text)
            self._read[text] = pairs.read(reading)
        return self._read[text]

    def verdict(self, older: Claim, newer: Claim) -> Verdict:
        """Only the same words are the same fact, since a wrong merge would lose one."""
        if plain_words(older.text) == plain_words(newer.text):
            return "same"
        if not _may_end(older, newer) or not self._is_read_well(older.text, newer.text):
            return "both"
        # To the model any year sounds long past, and `_may_end` has checked the years.
        texts = (_IN_YEAR.sub("", claim.text) for claim in (older, newer))
        return "ends" if self._chances(*texts)["ends"] > ENDS else "both"

    def takes_back(self, older: str, request: str) -> bool:
        return self._chances(older, request)["back"] > _TAKES_BACK

    def _chances(self, older: str, newer: str) -> dict[str, float]:
        return pairs.chances(self._reader.english, self.read(older), self.read(newer))

    def _is_read_well(self, *texts: str) -> bool:
        """Say whether the model sees all of each text, and knows its language."""
        return all(len(r.stems) < pairs.WORDS and not r.provisional for r in map(self.read, texts))


def _may_end(older: Claim, newer: Claim) -> bool:
    """Rule out the endings that would be unsafe however sure the model is."""
    is_several = len(sentences(older.text)) > 1 or ";" in older.text.rstrip(";")
    if is_several or newer.passing or newer.leans or older.leans:
        return False
    return not _is_dated_outside(older, newer) and not _is_one_more(older, newer)


def _is_one_more(older: Claim, newer: Claim) -> bool:
    """Say whether the newer only fills the older's form anew, for what may be another thing.

    "Our database is X" may be another project's, and "order 7 is late" is another order. With no
    word that tells of a change, only what a person has one of is replaced.
    """
    old, new = plain_words(older.text).split(), plain_words(newer.text).split()
    changed = [a + b for a, b in zip(old, new, strict=False) if a != b]
    if len(old) != len(new) or len(changed) > max(len(old) // 2, 1) or sorted(old) == sorted(new):
        return False
    return older.kind in ("project", "convention") or any(map(_DIGIT.search, changed))


def _is_dated_outside(older: Claim, newer: Claim) -> bool:
    """Say whether the newer tells of a year before the older held, or of one still to come."""
    told = [int(year) for year in _YEAR.findall(newer.text)]
    since = min([older.year, *map(int, _YEAR.findall(older.text))])
    return bool(told) and not any(since <= year <= newer.year for year in told)

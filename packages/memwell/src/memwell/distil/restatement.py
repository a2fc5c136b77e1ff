"""Telling when two statements say the same thing. Any doubt keeps them apart."""

import re
import unicodedata

from memwell.distil.outline import SPEAKER
from memwell.distil.words import LONGEST, Word, Wording

_IDLE = frozenset(["small", "filler", "be", "also", "still", "now", "and"]) | SPEAKER
_HAVING = frozenset(["have", "has", "own", "owns"])
# Their place in the sentence matters: "tea over coffee" is not "coffee over tea".
_DIRECTED = frozenset(["to", "than", "over", "from", "not", "before", "after"])
_MEANINGFUL = frozenset(["to", "from", "with"])
_SIGNS = frozenset("+-#$€£¥%<>=@/")
_PLURAL = re.compile(r"(?<=\w{2}[^s\W])s$")
_SPACING = re.compile(r"[\s'’]+|[.,!。，！]+(?!\d)")


def same_words(one: str, other: str) -> bool:
    """Whether they differ only in case, spacing and stops."""
    return _letters(one) == _letters(other)


def same_sense(one: Wording, other: Wording, likeness: float, length: int) -> bool:
    """Whether they differ only in idle words, known synonyms or a harmless change of order."""
    first, second = _terms(one), _terms(other)
    if length > LONGEST or not first or sorted(first) != sorted(second):
        return False
    if any(a.isdigit() for a in first) and _figures(first) != _figures(second):
        return False
    if _is_plural(one) != _is_plural(other) and likeness < 0.9:
        return False
    if first == second:
        return likeness > 0.6
    return likeness > 0.8 and not _DIRECTED.intersection(first) and _is_turned(one, other)


def _letters(text: str) -> str:
    return _SPACING.sub("", unicodedata.normalize("NFKC", text).casefold())


def _figures(terms: list[str]) -> list[str]:
    return [term for term in terms if term.isdigit()]


def _is_plural(wording: Wording) -> bool:
    return "we" in wording.cues


def _is_turned(one: Wording, other: Wording) -> bool:
    """Whether a new order can be harmless: "Ann manages Tom" is not "Tom manages Ann"."""
    shapes = [[bool(_term(word)) or word.text for word in side.words] for side in (one, other)]
    return shapes[0] != shapes[1] and len(_terms(one)) <= 4


def _terms(wording: Wording) -> list[str]:
    words = wording.words
    # A lone letter is a label ("shelf A") where no word follows it.
    ends = [*(not word.text[0].isalnum() for word in words[1:]), True]
    return [
        term
        for word, last in zip(words, ends, strict=False)
        if (term := word.text if last and _is_letter(word) else _term(word))
    ]


def _is_letter(word: Word) -> bool:
    return len(word.text) == 1 and word.text.isascii() and word.text.isalpha()


def _term(word: Word) -> str:
    if word.text in _MEANINGFUL or word.text in _SIGNS:
        return word.text
    if not word.text[0].isalnum() and unicodedata.category(word.text[0])[0] in "PZC":
        return ""
    if word.text in _HAVING or _IDLE.intersection(word.cues):
        return ""
    if "not" in word.cues and not {"habit", "link"}.intersection(word.cues):
        return "not" if word.text not in ("cant", "cannot") else "cannot"
    meant = [cue[1:] for cue in word.cues if cue[0] == "="]
    return meant[0] if meant else word.text if word.capital else _PLURAL.sub("", word.text)

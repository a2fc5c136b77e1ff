"""Telling when two statements say the same thing. Any doubt keeps them apart."""

import re
import unicodedata

from memwell.distil.evidence import Profile
from memwell.distil.outline import SPEAKER
from memwell.distil.words import Word

_IDLE = frozenset(["small", "filler", "be", "also", "still", "now", "and"]) | SPEAKER
_HAVING = frozenset(["have", "has", "own", "owns", "got"])
_ARTICLES = frozenset(["a", "an", "the"])
_MEANINGFUL = frozenset(["to", "from", "with", *"+-#$€£¥%<>=@/"])
# These mean one thing in any frame: "my name is", "I'm called"; "I'm allergic", "an allergy".
_FRAMELESS = frozenset(["=name", "=allergy"])
_PLURAL = re.compile(r"(?<=\w{2}[^s\W])s$")
_SPACING = re.compile(r"[\s'’]+|[.,!。，！]+(?!\d)")
# How alike the vectors must be, for words in the same order and in another.
_ALIKE, _ALIKE_TURNED = 0.6, 0.8


def same_words(one: str, other: str) -> bool:
    """Whether they differ only in case, spacing and stops."""
    return _letters(one) == _letters(other)


def same_sense(one: Profile, other: Profile) -> bool:
    """Whether they differ only in idle words, known synonyms or a harmless change of order."""
    if one.is_long or other.is_long or one.outline.numbers != other.outline.numbers:
        return False
    first, second = _terms(one.wording.words), _terms(other.wording.words)
    if not first or sorted(first) != sorted(second) or not _same_frame(one, other):
        return False
    likeness = float(one.vector @ other.vector)
    if first == second:
        return likeness > _ALIKE
    return likeness > _ALIKE_TURNED and len(first) == 2 and _may_turn(one) and _may_turn(other)


def _letters(text: str) -> str:
    return _SPACING.sub("", unicodedata.normalize("NFKC", text).casefold())


def _same_frame(one: Profile, other: Profile) -> bool:
    """Whether no small word stands in place of another, as "in" for "on" or "have" for "am"."""
    differing = one.outline.cues ^ other.outline.cues
    if one.outline.cues & _FRAMELESS:
        return "we" not in differing
    first, second = _glue(one.wording.words), _glue(other.wording.words)
    return not (differing & {"we", "my"} or (first - second and second - first))


def _glue(words: list[Word]) -> set[str]:
    glue = set()
    for word in words:
        if word.text in _HAVING:
            glue.add("have")
        elif "be" in word.cues or word.text in ("im", "i m", "i am"):
            glue.add("be")
        elif "small" in word.cues and word.text not in _ARTICLES:
            glue.add("at" if word.text == "for" else word.text)
    return glue


def _may_turn(profile: Profile) -> bool:
    """Whether order is idle: "Tom is my boss" may turn round, "Tom owes me" may not."""
    words = profile.wording.words
    return bool(_glue(words) & {"be", "have"}) and not any(w.text in ("s", "me") for w in words)


def _terms(words: list[Word]) -> list[str]:
    terms = []
    for at, word in enumerate(words):
        # A lone letter is a label in "vitamin A daily" and in "on shelf I".
        is_last = at + 1 == len(words) or not words[at + 1].text[0].isalnum()
        is_letter = len(word.text) == 1 and word.text.isascii() and word.text.isalpha()
        is_label = is_letter and (is_last or (at > 0 and word.capital and word.text != "i"))
        if term := word.text if is_label else _term(word):
            terms.append(term)
    return terms


def _term(word: Word) -> str:
    if word.text in _MEANINGFUL:
        return word.text
    is_punctuation = unicodedata.category(word.text[0])[0] in "PC"
    if is_punctuation or word.text in _HAVING or _IDLE.intersection(word.cues):
        return ""
    if word.text in ("not", "dont", "doesnt", "isnt", "arent"):
        return "not"
    meant = [cue[1:] for cue in word.cues if cue[0] == "="]
    return meant[0] if meant else word.text if word.capital else _PLURAL.sub("", word.text)

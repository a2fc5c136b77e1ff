"""The endings that would be unsafe however sure the pair model is. Those pairs are only linked."""

import re
from typing import NamedTuple

from integrations_common.prompt.words import subject_words
from memwell.text.foreign import is_foreign
from memwell.text.normal import normalized
from memwell.text.sentences import sentences
from memwell.text.words import analyse, word_spans

_APART = (
    {"home"},
    {"work"},
    {"name"},
    {"health", "diet"},
    {"rule", "guard", "language"},
    {"people"},
)
"""A change in one of these groups of kinds ends nothing in another, unless they share a word."""
_DIGIT = re.compile(r"\d")
_SHORT_FORMS = {"i am": "im", "i have": "ive", "do not": "dont", "can not": "cant"}
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_MANY = ("like", "self", "people", "pet", "convention")
"""Kinds of which a person has any number, so that a new one replaces nothing by itself."""
_DENIAL = r"not|no|never|\w+n['’]?t|dislike\w*|hate\w*|any ?more|off|over|bore\w*|stand"
_NEGATIVE = re.compile(rf"(?i)\b(?:{_DENIAL})\b")
_CHANGE = re.compile(
    rf"(?i)\b(?:{_DENIAL}|now|new|days|used to|instead|quit|stopped|left|sold|rid|up"
    r"|died|passed|lost|traded|away|removed|bought|learn\w+|finished|raised|down|laps\w+"
    r"|moved?|changed?|switched|dropped|cancel\w+|replaced|turned|became|meant|sorry|rehomed|put)\b"
)
_ONLY_PAST = re.compile(r"(?i)\bused to\b(?!.*\b(?:but|now)\b)")
_LIKING = frozenset(
    analyse("like love enjoy enjoying fan really actually quite always lately find found").terms
)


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


def may_end(older: Claim, newer: Claim) -> bool:
    is_several = len(sentences(older.text)) > 1 or ";" in older.text.rstrip(";")
    is_several |= _leaves_a_clause(older, newer)
    groups = [group for group in _APART if {older.kind, newer.kind} & group]
    is_apart = len(groups) > 1 and (
        "people" in (older.kind, newer.kind) or not _share_a_word(older, newer)
    )
    if is_apart or is_several or newer.passing or newer.leans or older.leans:
        return False
    if len(_terms(newer)) < 2 and not _share_a_word(older, newer):  # "moved in!" gives no new value
        return False
    if is_foreign(older.text) != is_foreign(newer.text):  # the model never saw such pairs
        return False
    if is_foreign(newer.text) and older.kind != newer.kind:  # it is less sure in those languages
        return False
    if _ONLY_PAST.search(older.text):  # what was once so stays true
        return False
    if older.kind in _MANY and not is_foreign(newer.text) and not _tells_of_change(older, newer):
        return False
    return not _is_dated_outside(older, newer) and not _is_one_more(older, newer)


def _leaves_a_clause(older: Claim, newer: Claim) -> bool:
    """Say whether the newer speaks of one part of "bank is A, pension is B", and not the other."""
    clauses = [set(analyse(clause).terms) for clause in older.text.split(", ")]
    touched = [not terms.isdisjoint(_terms(newer)) for terms in clauses if len(terms) > 1]
    return any(touched) and not all(touched)


def are_tied(older: Claim, newer: Claim) -> bool:
    """Say whether two statements share a word, or a matter of which a person has only one."""
    kinds = {older.kind, newer.kind}
    is_one_matter = "people" not in kinds and any(kinds <= group for group in _APART)
    return is_one_matter or _share_a_word(older, newer)


def _share_a_word(older: Claim, newer: Claim) -> bool:
    return not set(subject_words(older.text)).isdisjoint(subject_words(newer.text))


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


def _tells_of_change(older: Claim, newer: Claim) -> bool:
    """Say whether the newer announces a change and, for a liking, turns that very liking round."""
    old, new = _terms(older), _terms(newer)
    if old == new and not _NEGATIVE.search(older.text):  # "tea to coffee", then "coffee to tea"
        return True
    if older.kind != "like":
        return bool(_CHANGE.search(newer.text))
    subject = old - _LIKING
    figures = {word for word in plain_words(older.text).split() if _DIGIT.search(word)}
    is_named = 2 * len(subject & new) >= len(subject) and figures <= set(
        plain_words(newer.text).split()
    )
    now = re.split(r"(?i)\bbut\b", newer.text)[-1]
    agrees = _NEGATIVE.search(older.text) and _NEGATIVE.search(now)
    return is_named and not agrees and bool(_CHANGE.search(newer.text))


def _terms(claim: Claim) -> set[int]:
    return set(analyse(claim.text).terms)

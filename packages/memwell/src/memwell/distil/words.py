"""A sentence as words, each with the cues that the lexicon gives it."""

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

LONGEST = 600
"""Characters of a sentence that are looked at."""

_CJK = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"\d+(?:[.:,]\d+)+|[^\W{_CJK}]+|[^\s']")
_UNSPACED = re.compile(f"[{_CJK}]")
_KANA = re.compile("[\u3040-\u30ff]")
_ACCENT = re.compile("[\u0300-\u036f]")
_PHRASE = 8
_NO_CUES: tuple[str, ...] = ()


class Word(NamedTuple):
    text: str
    cues: tuple[str, ...]
    capital: bool


class Wording(NamedTuple):
    language: str
    words: list[Word]
    cues: frozenset[str]


class _Lexicon(NamedTuple):
    cues: dict[str, dict[str, tuple[str, ...]]]  # by phrase, then by language
    openings: set[str]  # of the phrases that have several tokens


def is_unspaced(word: str) -> bool:
    return bool(_UNSPACED.match(word))


def bare(text: str) -> str:
    """Even out what careless typing varies: accents, apostrophes and character width."""
    if not text.isascii():
        plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", plain).replace("’", "'")
    return text.replace("n't", "nt").replace("N'T", "NT")


def wording(text: str) -> Wording:
    """Read a sentence in the language whose lexicon knows most of it."""
    typed = _TOKEN.findall(bare(text[:LONGEST]))
    tokens = [token.casefold() for token in typed]
    entries = [_entries(tokens, at) for at in range(len(tokens))]
    language = _language(text, entries)
    words = []
    at = 0
    while at < len(tokens):
        known = [(size, cues[language]) for size, cues in entries[at] if language in cues]
        size, cues = known[-1] if known else (1, _NO_CUES)
        words.append(Word(" ".join(tokens[at : at + size]), cues, typed[at][0].isupper()))
        at += size
    return Wording(language, words, frozenset(cue for word in words for cue in word.cues))


def _entries(tokens: list[str], at: int) -> list[tuple[int, dict[str, tuple[str, ...]]]]:
    """Return the size and cues of each known phrase that starts at a token, shortest first."""
    lexicon = _lexicon()
    phrase = tokens[at]
    found = [(1, lexicon.cues[phrase])] if phrase in lexicon.cues else []
    if phrase in lexicon.openings:
        for size, token in enumerate(tokens[at + 1 : at + _PHRASE], 2):
            phrase += "_" + token
            if phrase in lexicon.cues:
                found.append((size, lexicon.cues[phrase]))
            if phrase not in lexicon.openings:
                break
    return found


def _language(text: str, entries: list[list[tuple[int, dict[str, tuple[str, ...]]]]]) -> str:
    if not text.isascii() and _KANA.search(text, 0, LONGEST):
        return "ja"
    votes = {"en": 0}  # The first to be counted wins a tie.
    for found in entries:
        for _, languages in found:
            for language in languages:
                votes[language] = votes.get(language, 0) + 1
    return max(votes, key=votes.__getitem__)


@cache
def _lexicon() -> _Lexicon:
    lexicon = _Lexicon({}, set())
    language = ""
    source = Path(__file__).with_name("lexicon.txt").read_text("utf-8")
    for line in bare(source).casefold().splitlines():
        if line.startswith("["):
            language = line.strip("[]")
        elif line and not line.startswith("#"):
            cue, *phrases = line.split()
            for written in phrases:
                phrase = "_".join(written) if language in ("zh", "ja") else written
                languages = lexicon.cues.setdefault(phrase, {})
                languages[language] = (*languages.get(language, ()), cue)
                while phrase := phrase.rpartition("_")[0]:
                    lexicon.openings.add(phrase)
    return lexicon

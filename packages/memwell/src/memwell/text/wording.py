"""A sentence as words, each with the cues that the lexicon gives it."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from memwell.text.languages import language_of
from memwell.text.normal import normalized

LONGEST = 600
"""Characters of a sentence that are looked at."""

_CJK = "\u3040-\u30ff\u3400-\u9fff"
_FIGURE = r"\d+(?:[.:,]\d+)+"
# Patterns with the wide ranges take milliseconds to compile, so ASCII text goes without them.
_TOKEN = rf"{_FIGURE}|[^\W{_CJK}]+|[^\s']"
_ASCII_TOKEN = re.compile(rf"{_FIGURE}|\w+|[^\s']")
_ACCENT = re.compile("[\u0300-\u036f]")
_PHRASE = 8


class Word(NamedTuple):
    text: str
    cues: tuple[str, ...]
    capital: bool


class Wording(NamedTuple):
    language: str
    words: list[Word]
    cues: frozenset[str]


class _Lexicon(NamedTuple):
    cues: dict[str, tuple[str, ...]]  # by phrase
    openings: set[str]  # of the phrases that have several tokens


def is_unspaced(word: str) -> bool:
    return "\u3040" <= word < "\u3100" or "\u3400" <= word < "\ua000"


def bare(text: str) -> str:
    """Even out what careless typing varies: accents, apostrophes and character width."""
    if not text.isascii():
        plain = _ACCENT.sub("", normalized("NFKD", text))
        text = normalized("NFC", plain).replace("’", "'")
    return text.replace("n't", "nt").replace("N'T", "NT")


def wording(text: str) -> Wording:
    """Read a sentence with the lexicon of its language."""
    return _wording(text[:LONGEST])


@lru_cache(maxsize=256)  # A sentence is read to judge it, and again to relate it to other facts.
def _wording(text: str) -> Wording:
    plain = bare(text)
    typed = _ASCII_TOKEN.findall(plain) if plain.isascii() else re.findall(_TOKEN, plain)
    tokens = [token.casefold() for token in typed]
    language = language_of(text, sum(map(_lexicon("en").cues.__contains__, tokens)))
    lexicon = _lexicon(language)
    words = []
    at = 0
    while at < len(tokens):
        phrase = _phrase(lexicon, tokens, at) if tokens[at] in lexicon.openings else tokens[at]
        words.append(Word(phrase, lexicon.cues.get(phrase, ()), typed[at][0].isupper()))
        at += phrase.count(" ") + 1
    return Wording(language, words, frozenset(cue for word in words for cue in word.cues))


def _phrase(lexicon: _Lexicon, tokens: list[str], at: int) -> str:
    """Return the longest known phrase that starts at a token, or else the token."""
    longest = phrase = tokens[at]
    for token in tokens[at + 1 : at + _PHRASE]:
        phrase += " " + token
        if phrase in lexicon.cues:
            longest = phrase
        if phrase not in lexicon.openings:
            break
    return longest


@cache
def _lexicon(language: str) -> _Lexicon:
    lexicon = _Lexicon({}, set())
    source = Path(__file__).with_name("lexicon.txt").read_text("utf-8")
    section = source.partition(f"\n[{language}]\n")[2].partition("\n\n")[0]
    for line in bare(section).casefold().splitlines():
        cue, *phrases = line.split()
        for written in phrases:
            phrase = " ".join(written) if language in ("zh", "ja") else written.replace("_", " ")
            if cue not in (known := lexicon.cues.get(phrase, ())):
                lexicon.cues[phrase] = (*known, cue)
            while phrase := phrase.rpartition(" ")[0]:
                lexicon.openings.add(phrase)
    return lexicon

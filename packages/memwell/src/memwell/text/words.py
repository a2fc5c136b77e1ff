"""Turning text in any script into terms and traits.

A term is the hash of a word's stem. A trait is a count that ranking uses, such as the number of
first-person words or of question marks.
"""

import threading
import unicodedata
import zlib
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import regex
import Stemmer

from memwell.text import lexicon
from memwell.text.normal import normalized

TERM_BITS = 30
TRAITS = ("words", "first", "second", "time", "past", "lasting", "digits", "names", "questions")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_PIECE = regex.compile(rf"([{_UNSPACED}]+)|({_LETTER}++(?:[-_./:@]++{_LETTER}++)*+)", regex.V1)
_WORD = regex.compile(rf"{_LETTER}++|\S", regex.V1)
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]")
_JOINT = regex.compile(r"[-_./:@]+|(?<=\p{Ll}{2})(?=\p{Lu})|(?<=\p{L}{2})(?=\d{2})")
# Accents and vowel points that writers often leave out. Indic vowel signs are letters, and stay.
_OPTIONAL = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f]")
_PLAIN = str.maketrans("øłđı", "oldi")
_STEMMERS = {
    "ARABIC": "arabic",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "LATIN": "english",
}
_LONGEST_WORD = 32
# Each trait counts in its own 32 bits of one integer, so that one addition sums them all.
_ONE = {trait: 1 << 32 * place for place, trait in enumerate(TRAITS)}
_LISTED = {
    word: _ONE[trait]
    for trait, words in (
        ("first", lexicon.FIRST_PERSON),
        ("second", lexicon.SECOND_PERSON),
        ("time", lexicon.TIME),
        ("past", lexicon.PAST),
        ("lasting", lexicon.LASTING),
    )
    for word in words
}
# A long chunk is analysed in portions, so that no single step takes long.
_PORTION = regex.compile(r".{1,1000}[\w-]{0,64}")
_local = threading.local()


class Words(NamedTuple):
    terms: list[int]
    """In order, with repeats and without stop words."""
    traits: list[int]
    """How often each of `TRAITS` occurs.

    "names" stays 0: a lone word does not show that it is one.
    """


def analyse(text: str) -> Words:
    terms: list[int] = []
    total = 0
    for chunk in text.split():
        found, traits = _common_chunk(chunk) if len(chunk) <= _LONGEST_WORD else _long_chunk(chunk)
        terms += found
        total += traits
    return Words(terms, [total >> 32 * place & 0xFFFFFFFF for place in range(len(TRAITS))])


def content_words(text: str) -> list[tuple[str, str]]:
    """Return each word that is not a stop word, as it is written and as its stem."""
    found = []
    for run, compound in _PIECE.findall(normalized("NFKC", text)):
        if run:
            found += [(gram, gram) for gram in _grams(run) if len(gram) > 1]
        elif (word := compound.casefold()) not in lexicon.STOP:
            found.append((compound, _stem(word)))
    return found


def word_spans(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Return where each word and mark is. In a script without spaces, each character is a word."""
    return [match.span() for match in _WORD.finditer(text, start, end)]


def is_unspaced(character: str) -> bool:
    return character > "\u0e00" and bool(_IS_UNSPACED.match(character))


def _chunk(chunk: str) -> tuple[tuple[int, ...], int]:
    """Analyse what stands between two spaces."""
    chunk = normalized("NFKC", chunk)
    terms: list[str] = []
    traits = _ONE["questions"] * ("?" in chunk or "؟" in chunk)
    for run, compound in _PIECE.findall(chunk):
        if run:
            terms += _grams(run)
            traits += _ONE["words"] * (len(run) + 1 >> 1)
            continue
        # An identifier is found whole, however it is joined, and by each of its parts.
        plain = compound.isalpha() and compound[1:].islower()
        parts = [compound] if plain else _JOINT.split(compound)
        if len(parts) > 1:
            terms.append(_stem("".join(parts).casefold()))
        for part in parts:
            word = part.casefold()
            traits += _traits(word)
            if word not in lexicon.STOP or (len(part) > 1 and part.isupper()):
                terms.append(_stem(word))
    return tuple(zlib.crc32(term.encode()) >> 32 - TERM_BITS for term in terms), traits


_common_chunk = lru_cache(maxsize=16384)(_chunk)


def _long_chunk(chunk: str) -> tuple[tuple[int, ...], int]:
    found, traits = zip(*map(_chunk, _PORTION.findall(chunk)), strict=True)
    return tuple(chain.from_iterable(found)), sum(traits)


def _traits(word: str) -> int:
    traits = _ONE["words"] + _ONE["digits"] * word[0].isdigit()
    traits += _ONE["past"] * word.endswith("ed")
    return traits + _LISTED.get(word, 0)


def _grams(run: str) -> list[str]:
    """Cut a script without spaces into pairs, and into the characters that can be words alone."""
    if len(run) == 1:
        return [run]
    grams = []
    for place, character in enumerate(run):
        han = "\u3400" <= character <= "\u9fff"
        # A Korean word's endings follow it, so a word of one syllable opens its run.
        hangul = place == 0 and "\uac00" <= character <= "\ud7a3"
        if (han or hangul) and character not in lexicon.STOP_CHARACTERS:
            grams.append(character)
        pair = run[place : place + 2]
        if len(pair) == 2 and not lexicon.STOP_CHARACTERS.issuperset(pair):
            grams.append(pair)
    return grams


def _stem(word: str) -> str:
    language = _STEMMERS.get(unicodedata.name(word[0], "").partition(" ")[0])
    if not word.isascii() and language != "russian":
        word = _OPTIONAL.sub("", normalized("NFD", word)).translate(_PLAIN)
    if language is None or len(word) > _LONGEST_WORD:
        return word
    # A stemmer keeps state, so each thread has its own.
    stemmers = vars(_local)
    if language not in stemmers:
        stemmers[language] = Stemmer.Stemmer(language, 0)
    return str(stemmers[language].stemWord(lexicon.SAME.get(word, word)))

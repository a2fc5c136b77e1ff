"""The parts of a statement that decide how it bears on another: who, what, and which one."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from memwell.distil.words import Word, Wording, is_unspaced

SPEAKER = frozenset(["i", "my", "we"])
VERBS = frozenset(["be", "verb", "=live", "=work", "=like", "=dislike", "=use"])

_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s|y)$")
_WHOLE_NUMBER = re.compile(r"[^\W\d]*\d+")
_HIRAGANA = re.compile("[\u3040-\u309f]")
_NUMBERING = frozenset(["number", "no", "nr", "#", "第"])


class Outline(NamedTuple):
    language: str
    cues: frozenset[str]
    stems: tuple[str, ...]
    """Of the content words, in order."""
    names: frozenset[str]
    numbers: frozenset[str]
    relatives: frozenset[str]
    """Whom it opens with, if that is one of the speaker's people or pets."""
    subject: frozenset[str]
    """What comes before "is"."""
    scope: frozenset[str]
    """What follows "for", "on", "when" and the like."""
    labels: frozenset[str]
    """Numbers that pick one thing out of many, as in "locker 17"."""
    compound: bool
    """Whether it states a second thing."""


def outline(wording: Wording) -> Outline:
    words = wording.words
    stems = _stems(words)
    copula = next((at for at, word in enumerate(words) if "be" in word.cues), 0)
    link = next((at for at, word in enumerate(words) if "link" in word.cues), len(words))
    opening = takewhile(lambda word: not VERBS.intersection(word.cues), words[:5])
    return Outline(
        wording.language,
        wording.cues,
        tuple(stems),
        frozenset(stem for word in words[1:] if word.capital for stem in _stems([word])),
        frozenset(stem for stem in stems if any(map(str.isdigit, stem))),
        frozenset(cue for word in opening for cue in word.cues if cue[0] == "@"),
        frozenset(_stems(words[:copula])),
        frozenset(_stems(words[link:])),
        frozenset(_labels(words)),
        _is_compound(words),
    )


def _is_content(word: Word) -> bool:
    return word.text[0].isalnum() and all(cue[0] in "=@" or cue == "verb" for cue in word.cues)


def _stems(words: list[Word]) -> list[str]:
    stems = []
    for word in filter(_is_content, words):
        if meant := [cue for cue in word.cues if cue[0] in "=@"]:
            stems.append(meant[0].lstrip("="))
        elif not word.text.isalpha():
            stems.append(word.text)
        elif not _HIRAGANA.match(word.text):
            stems.append(_ENDING.sub("", word.text)[:6])
    return stems


def _labels(words: list[Word]) -> list[str]:
    texts = [word for word in words if word.text not in "-.[("]
    labels = [word.text for word in texts[:1] if word.text.isdigit()]
    for before, word in pairwise(texts):
        if _WHOLE_NUMBER.fullmatch(word.text):
            noun = not before.cues and before.text.isalpha() and not is_unspaced(before.text)
            if noun or before.text in _NUMBERING or not word.text.isdigit():
                labels.append(word.text)
    return labels


def _is_compound(words: list[Word]) -> bool:
    for at, (word, following) in enumerate(pairwise(words)):
        joined = "and" in word.cues or word.text in ",;"
        resumes = (SPEAKER | VERBS).intersection(following.cues)
        # "I'm a nurse living in Leeds" joins two facts with no word between them.
        attached = "i" in words[0].cues and not word.cues and following.text in ("living", "based")
        says_more = _stems(words[at + 2 :]) and len(_stems(words[: at + 1])) > (word.text == ",")
        if (attached or (joined and resumes)) and says_more and at > 2:
            return True
    return False

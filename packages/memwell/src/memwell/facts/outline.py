"""The parts of a statement that decide how it bears on another: who, what, and which one."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from memwell.text.wording import Word, Wording, is_unspaced

SPEAKER = frozenset(["i", "my", "we"])
VERBS = frozenset(["be", "verb", "=live", "=work", "=like", "=dislike", "=use"])

_PREDICATES = VERBS | {"change", "stop", "start"}
_OTHER_PREDICATES = frozenset(["went", "got", "isnt", "arent", "doesnt"])
_CONTENT = frozenset(["verb", "unit"])
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s|y)$")
_WHOLE_NUMBER = re.compile(r"\w*\d")
_LEAVING = frozenset(["from", "replaced", "traded", "swapped", "instead of", "off", "out"])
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
    """What comes before the verb, if that is not the speaker."""
    scope: frozenset[str]
    """What follows "for", "on", "when" and the like."""
    dropped: frozenset[str]
    """What directly follows "quit", "not", "from" and the like."""
    labels: frozenset[str]
    """Numbers that pick one thing out of many, as in "locker 17"."""
    compound: bool
    """Whether it states a second thing."""


def outline(wording: Wording) -> Outline:
    words = wording.words
    stems = _stems(words)
    link = next((at for at, word in enumerate(words) if "link" in word.cues), len(words))
    subject = _subject(wording)
    opening = [] if words and words[0].text in ("i", "im", "we") else subject or words
    return Outline(
        wording.language,
        wording.cues,
        tuple(stems),
        frozenset(_stems([word for word in words[1:] if word.capital])),
        frozenset(stem for stem in stems if any(map(str.isdigit, stem))),
        frozenset(cue for word in opening[:3] for cue in word.cues if cue[0] == "@"),
        frozenset(_stems(subject)),
        frozenset(_stems(words[link:])),
        frozenset(_dropped(words)),
        frozenset(_labels(words)),
        _is_compound(words),
    )


def _subject(wording: Wording) -> list[Word]:
    words = wording.words
    if wording.language == "ja":  # The verb comes last, and a particle marks the subject.
        return words[: next((at for at, word in enumerate(words) if word.text in "はが"), 0)]
    for at, word in enumerate(words[:8]):
        if {"i", "link"}.intersection(word.cues) and word.text not in ("for", "on", "at"):
            break
        # In "my work phone is", "work" is no verb.
        is_noun = at > 0 and "my" in words[at - 1].cues
        if word.text == "s" and any(each.text in ("is", "are") for each in words[at : at + 5]):
            continue  # "Anna's birthday is"
        if word.text == "am" and at > 0 and words[at - 1].text[0].isdigit():
            break  # a time of day
        if (_PREDICATES.intersection(word.cues) or word.text in _OTHER_PREDICATES) and not is_noun:
            return [] if words[0].text == "we" else words[:at]
    return []


def _is_content(word: Word) -> bool:
    return word.text[0].isalnum() and all(cue[0] in "=@" or cue in _CONTENT for cue in word.cues)


def _stems(words: list[Word]) -> list[str]:
    stems = []
    for word in filter(_is_content, words):
        if meant := [cue for cue in word.cues if cue[0] in "=@"]:
            stems.append(meant[0].lstrip("="))
        elif not word.text.isalpha():
            stems.append(word.text)
        elif not "\u3040" <= word.text < "\u30a0":  # Hiragana spell the grammar.
            stems.append(_ENDING.sub("", word.text)[:6])
    return stems


def _dropped(words: list[Word]) -> list[str]:
    for at, word in enumerate(words):
        if word.text in _LEAVING or {"stop", "not"}.intersection(word.cues):
            phrase = takewhile(lambda w: not {"link", "and"}.intersection(w.cues), words[at + 1 :])
            if stems := _stems(list(phrase)):
                return stems[:3]
    return []


def _labels(words: list[Word]) -> list[str]:
    texts = [word for word in words if word.text not in "-.[("]
    labels = [word.text for word in texts[:1] if word.text.isdigit()]
    for before, word, after in zip(texts, texts[1:], [*texts[2:], None], strict=False):
        is_amount = "be" in before.cues or (after and "unit" in after.cues)
        if _WHOLE_NUMBER.fullmatch(word.text) and not is_amount:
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
        second_clause = (at > 1 and attached) or (at > 2 and joined and resumes)
        # One word before a comma is an opening ("last spring, I ..."), not a statement.
        if second_clause and _stems(words[at + 2 :]):
            return len(_stems(words[: at + 1])) > (word.text == ",")
    return False

"""What a statement says, as a row of terms in which wording makes no difference."""

import re
import unicodedata
from functools import cache
from pathlib import Path

from memwell.facts.outline import SPEAKER
from memwell.text.wording import Word

HAVING = frozenset(["have", "has", "own", "owns", "got"])

_IDLE = frozenset(["small", "filler", "be", "also", "still", "now", "and"]) | SPEAKER
_MEANINGFUL = frozenset(["to", "from", "with", "by", *"+-#$€£¥%<>=@/"])
_PLURAL = re.compile(r"(?<=\w{2}[^s\W])s$")


def terms(words: list[Word]) -> list[str]:
    found = []
    for at, word in enumerate(words):
        term = _term(word.text, word.cues, word.capital and at > 0)
        if len(word.text) == 1 and word.text.isascii() and word.text.isalpha():
            # A lone letter is a label in "vitamin A daily" and in "on shelf I".
            is_last = at + 1 == len(words) or not words[at + 1].text[0].isalnum()
            if is_last or (at > 0 and word.capital and word.text != "i"):
                term = word.text
        if term:
            found.append(term)
    return found


def _term(text: str, cues: tuple[str, ...], is_name: bool) -> str:
    if text in _MEANINGFUL:
        return text
    if not _IDLE.isdisjoint(cues) or text in HAVING or unicodedata.category(text[0])[0] in "PC":
        return ""
    meant = [cue[1:] for cue in cues if cue[0] == "="]
    if is_name and not cues:
        return text
    term = meant[0] if meant else _PLURAL.sub("", text) if text[-1] == "s" else text
    return _synonyms().get(term, term)


@cache
def _synonyms() -> dict[str, str]:
    lines = (Path(__file__).parents[1] / "data/synonyms.txt").read_text("utf-8").splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return {word: first.strip("-") for first, *others in rows for word in others}

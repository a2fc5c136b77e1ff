"""Deciding whether a newer statement ends an older one, repeats it, or takes it back."""

import re
from typing import Literal

from cachetools import LRUCache

from memwell.facts.extract.statements import describe
from memwell.facts.relate import pairs
from memwell.facts.relate.limits import Claim, are_tied, may_end, plain_words
from memwell.models.reading import Reader, Reading
from memwell.text.foreign import is_foreign

# An ending hides a statement, so it has to be nearly sure. In doubt the block shows both.
ENDS, _ENDS_FOREIGN, _ENDS_HOME, _ENDS_UNTIED = 0.85, 0.95, 0.6, 0.985
_MOVED = re.compile(r"(?i)\b(?:moved|relocated|now)\b")
_ARRIVAL = re.compile(r"\bto (\w{3,})")
_CLAUSE_END = re.compile(r"[,，、،]| (?:y|e|et|und|en|i|и) ")
_TAKES_BACK = 0.5
_REMEMBERED = 32
_IN_YEAR = re.compile(r" in (?:19|20)\d\d\b")

Verdict = Literal["ends", "same", "both"]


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
        if not may_end(older, newer) or not self._is_read_well(older.text, newer.text):
            return "both"
        # To the model any year sounds long past, and `may_end` has checked the years.
        texts = (_IN_YEAR.sub("", claim.text) for claim in (older, newer))
        ends = self._chances(*texts)["ends"] > _needed(older, newer)
        return "ends" if ends and self._is_one_matter(older.text, newer.text) else "both"

    def takes_back(self, older: str, request: str) -> bool:
        return self._chances(older, request)["back"] > _TAKES_BACK

    def _chances(self, older: str, newer: str) -> dict[str, float]:
        return pairs.chances(self._reader.english, self.read(older), self.read(newer))

    def _is_one_matter(self, older: str, newer: str) -> bool:
        """In other languages a clause often takes its neighbour's kind, so each is read alone."""
        if not is_foreign(older):
            return True
        clauses = [*filter(str.strip, _CLAUSE_END.split(older)), newer]
        model = self._reader.reading(older).model
        return len({describe(Reading(model, clause)).kind for clause in clauses}) == 1

    def _is_read_well(self, *texts: str) -> bool:
        """Say whether the model sees all of each text, and knows its language."""
        return all(len(r.stems) < pairs.WORDS and not r.provisional for r in map(self.read, texts))


def _needed(older: Claim, newer: Claim) -> float:
    if is_foreign(older.text) or is_foreign(newer.text):
        return _ENDS_FOREIGN
    if older.kind == "home" and newer.kind in ("home", "household") and _MOVED.search(newer.text):
        # With a new place, the model's doubt is only whether one place lies within the other.
        arrival = _ARRIVAL.search(newer.text)
        is_new = newer.kind == "home" and not (arrival and arrival[1].lower() in older.text.lower())
        return _ENDS_HOME if is_new else ENDS
    return ENDS if are_tied(older, newer) else _ENDS_UNTIED

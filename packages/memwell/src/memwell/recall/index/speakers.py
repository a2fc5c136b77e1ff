"""The people who speak in one user's memory, and which of them a query names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memwell.recall.index.arrays import Array, grown
from memwell.text import lexicon

_ROLES = frozenset({"", "agent", "ai", "assistant", "bot", "human", "system", "tool", "user"})
_WORD = re.compile(r"[^\W_]+")


class NameMatch(NamedTuple):
    speaker: int
    start: int
    end: int


class Speakers:
    """Numbers the speakers from 1. A speaker with no name, or a name such as "user", is 0."""

    def __init__(self) -> None:
        self._numbers: dict[str | None, int] = {None: 0}
        self._by_first_word: dict[str, list[tuple[int, list[str]]]] = {}
        self._entries: Array = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self._numbers)

    def numbers(self, names: Sequence[str | None]) -> list[int]:
        for name in set(names).difference(self._numbers):
            words = _WORD.findall((name or "").casefold())
            self._numbers[name] = 0 if " ".join(words) in _ROLES else len(self._numbers)
            if number := self._numbers[name]:
                self._by_first_word.setdefault(words[0], []).append((number, words))
        self._entries = grown(self._entries, len(self._numbers))
        return list(map(self._numbers.__getitem__, names))

    def count(self, speakers: Array, change: int) -> None:
        """Note that these speakers each gained or lost an entry."""
        np.add.at(self._entries, speakers, change)

    def named_in(self, text: str) -> list[NameMatch]:
        """Find speakers' whole names in any case, and their first names where capitalised."""
        if not self._by_first_word:
            return []
        spans = list(_WORD.finditer(text))
        words = [span[0].casefold() for span in spans]
        found = []
        for place, span in enumerate(spans):
            if not (known := self._by_first_word.get(words[place])):
                continue
            present = [(number, name) for number, name in known if self._entries[number]]
            as_name = span[0].istitle() and (place > 0 or words[place] not in lexicon.STOP)
            if not present or (words[place] in lexicon.STOP and not as_name):
                continue
            whole = [
                NameMatch(number, span.start(), spans[place + len(name) - 1].end())
                for number, name in present
                if words[place : place + len(name)] == name
            ]
            found += whole or [NameMatch(number, *span.span()) for number, _ in present if as_name]
        return found

"""One line of a block while it is being written: which of its turn's sentences it shows."""

import re
from collections.abc import Collection, Iterator
from itertools import takewhile

from integrations_common.prompt import block
from integrations_common.prompt.askings import is_question
from integrations_common.prompt.excerpts import sentences_of, wanted_words
from integrations_common.prompt.lines import Key, Line, key_of

_READ_CHARACTERS = 3000
"""How much of a very long turn is read around its best match."""

_SHORT_TURN = 130
"""In characters. A turn this short is shown whole."""
_SHORT_MESSAGE = 320
"""All that a person states in a turn this short is shown, if there is room."""
_NEXT_SENTENCE, _DECAY = 0.04, 0.85
"""A line's second sentence is worth this share of its first, and each further one less."""
_LEAST_GAIN = 0.002
"""Room that is left stays empty, rather than take a further sentence that is worth less."""
_PLEASANTRY = re.compile(
    r"(?:that['’]s|wow|thanks|thank you|hey|hi|hello|great|cool|awesome|nice|oh)\b[^.?0-9]{0,22}!",
    re.IGNORECASE,
)


class Draft:
    """The sentences of one line that are chosen so far."""

    def __init__(self, line: Line, query: str, wanted: dict[str, float], is_asked: bool) -> None:
        self.sentences = sentences_of(line.note.text, query, _READ_CHARACTERS)
        if line.about and len(line.note.text) > _SHORT_TURN and len(self.sentences.each) > 1:
            wanted = {w: 0.6 * each for w, each in wanted_words(line.about[:300]).items()} | wanted
        worths = self.worths = (
            self.sentences.worths(wanted) if len(self.sentences.each) > 1 else [1.0]
        )
        if is_asked:  # what a short answer replies to is the last thing that was asked
            asked = [p for p, each in enumerate(self.sentences.each) if each.endswith(("?", "？"))]
            worths[asked[-1] if asked else -1] += 1
        self.best = worths.index(max(worths))
        self._may_be_pasted = not line.note.who.startswith("assistant")
        self._who = line.note.who
        self._keys: dict[int, Key] = {}
        self.chosen: set[int] = set()
        self.cut: str | None = None
        """Stands in for the sentences, if not even one of them fits."""

    def core(self) -> set[int]:
        """Return the least that is worth showing."""
        each = self.sentences.each
        if not each or len(self.sentences.text) > _SHORT_TURN:
            return self.with_needed(self.best) if each else set()
        is_small_talk = self.best and not self.worths[0] and _PLEASANTRY.fullmatch(each[0])
        return set(range(1 if is_small_talk else 0, len(each)))

    def with_needed(self, place: int) -> set[int]:
        return self.sentences.with_needed(place, may_be_pasted=self._may_be_pasted)

    def others(self) -> Iterator[tuple[float, int]]:
        """Yield the further sentences with their share of the line's value, the best first."""
        top = self.worths[self.best] or 1
        shares = [
            (0.6 * worth / top + 0.4 / abs(place - self.best), -place)
            for place, worth in enumerate(self.worths)
            if worth and place != self.best
        ]
        for rank, (share, place) in enumerate(sorted(shares, reverse=True)):
            yield _NEXT_SENTENCE * share * _DECAY**rank, -place

    def further(self, value: float) -> list[tuple[float, int]]:
        """Return the further sentences that a line of this value earns, each with its gain."""
        is_short = self._who.startswith("user") and len(self.sentences.text) <= _SHORT_MESSAGE
        if value * _NEXT_SENTENCE < _LEAST_GAIN and not is_short:
            return []
        gains = ((share * value, place) for share, place in self.others())
        if is_short:
            return [(g, p) for g, p in gains if g >= _LEAST_GAIN or self._is_statement(p)]
        return list(takewhile(lambda gain: gain[0] >= _LEAST_GAIN, gains))

    def _is_statement(self, place: int) -> bool:
        return self.worths[place] > 0.05 and not is_question(self.sentences.each[place])

    def text(self, chosen: set[int]) -> str:
        return block.escape(self.cut or self.sentences.joined(chosen))

    def key(self, place: int) -> Key:
        if place not in self._keys:
            self._keys[place] = key_of(self._who, self.sentences.each[place])
        return self._keys[place]

    def unsaid(self, said: Collection[Key]) -> set[int]:
        """Return the core without what is `said` already. If that is its point, take the next."""
        core = self.core()
        if not (repeated := {place for place in core if self.key(place) in said}):
            return core
        if self.best not in repeated:
            return core if len(self.sentences.text) > _SHORT_TURN else core - repeated
        for _, place in self.others():
            if self._is_statement(place) and self.key(place) not in said:
                return self.with_needed(place)
        return set()

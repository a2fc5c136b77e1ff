"""One sentence of a turn, judged as cheaply as it allows."""

import numpy as np

from memwell.facts.grams import grams
from memwell.facts.networks import Judgement, fitted, judge, meaning
from memwell.facts.outline import SPEAKER, outline
from memwell.facts.traits import pack
from memwell.models.minilm import WINDOW, Floats, unit
from memwell.models.reading import Reading
from memwell.text.wording import LONGEST, wording

_SWING = 0.2
"""How far short a glance may fall and still be worth a pass through the model."""
_STEADY = 13
"""Tokens from which a sentence means much the same amid others as it does alone."""
_SHARED = 20_000
"""Characters up to which the turn's own pass, which tokenizes all of it, is cheap to ask for."""


class Judged:
    def __init__(self, reading: Reading, start: int, end: int) -> None:
        self.reading, self.start, self.end = reading, start, end
        self.text = reading.text[start : min(end, start + 2 * LONGEST)]
        self.wording = wording(self.text)
        self.is_personal = bool(self.wording.cues & SPEAKER) or "onward" in self.wording.cues
        self.is_whole = end - start >= len(reading.text) - 2
        self._grams = grams(self.wording)
        self.glance = judge(fitted(), self._grams, None)
        # Not `cached_property`: in Python 3.11 all instances share its lock, across a fork too.
        self._tokens: Floats | None = None
        self._judgement: Judgement | None = None

    def judgement(self) -> Judgement:
        # The model knows only English; elsewhere its vectors mislead.
        if self._judgement is None and self.wording.language == "en":
            self._judgement = judge(fitted(), self._grams, meaning(self._read()))
        return self._judgement or self.glance

    def lasts(self, needed: float) -> bool:
        # Search reads the whole turn anyway, so that pass is free.
        is_promising = self.is_whole or self.glance.lasting > needed - _SWING
        return is_promising and self.judgement().lasting > needed

    def traits(self) -> bytes:
        vector = unit(self._read().mean(axis=0))
        return pack(fitted(), vector, self.judgement(), outline(self.wording))

    def _read(self) -> Floats:
        """Return its token vectors, between markers, from the turn's own pass if that will do."""
        if self._tokens is None:
            reading = self.reading
            ids = reading.model.tokenize(self.text)[:WINDOW]
            first = WINDOW
            if len(ids) >= _STEADY and self.start < 8 * WINDOW and len(reading.text) < _SHARED:
                first = len(reading.model.tokenize(reading.text[: self.start]))
            if first + len(ids) <= WINDOW:
                self._tokens = reading.opening()[np.r_[0, first + 1 : first + len(ids) + 1, -1]]
            else:
                self._tokens = reading.run(ids)
        return self._tokens

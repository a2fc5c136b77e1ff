"""Choosing the sentences of a user's turn that state something lasting."""

import re
from typing import NamedTuple

from memwell.distil.sentences import sentences, trimmed
from memwell.distil.traits import pack
from memwell.models.reading import Reading

_PERSONAL = re.compile(r"(?i)(?:i|my|our|we|always|never)\b")


class Statement(NamedTuple):
    start: int
    end: int
    category: str
    traits: bytes


def extract(reading: Reading) -> list[Statement]:
    text = reading.text
    spans = [s for s in sentences(text) if _PERSONAL.match(text, *s) and text[s[1] - 1] != "?"]
    return [_statement(reading, *span) for span in spans[:200]]


def describe(reading: Reading) -> Statement:
    return _statement(reading, *trimmed(reading.text, 0, len(reading.text)))


def _statement(reading: Reading, start: int, end: int) -> Statement:
    ordered = reading.text[start:end].lower().startswith(("always", "never"))
    traits = pack(reading.alone(start, min(end, start + 2000)))
    return Statement(start, end, "instruction" if ordered else "identity", traits)

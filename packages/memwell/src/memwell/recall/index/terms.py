"""An entry's stored keywords. The format is described in docs/ranking.md."""

import struct
from collections import Counter

import regex

from memwell.text.words import TRAITS, analyse, content_words

__all__ = ["HEADER", "VERSION", "content_words", "keywords"]

VERSION = 1
HEADER = struct.Struct(f"<BI{len(TRAITS)}B?")
TERM = struct.Struct("<IB")
PASSAGES = 8

# A capitalised word after a lower-case word. That leaves out a name after "Hi" or a comma, which
# only says who is being spoken to.
_NAME = regex.compile(r'\p{Lu}(?<=\b\p{Ll}+ ["“]?.)\p{Ll}')
_SHORTEST_PASSAGE = 3
_LEVEL = (0, 0, 1, 2, 2, 2)
"""The two-bit level stored for a term that occurs 0 to 5 times. More often is level 3."""


def keywords(text: str) -> bytes:
    """Return what is stored with a turn so that it can be found by keyword. It holds no text."""
    terms, traits = analyse(text)
    traits[TRAITS.index("names")] = len(_NAME.findall(text))
    if (most := max(traits)) > 255:
        traits = [-(-count * 255 // most) for count in traits]
    step = max(_SHORTEST_PASSAGE, -(-len(terms) // PASSAGES))
    passages: dict[int, int] = {}
    for place, term in enumerate(terms):
        passages[term] = passages.get(term, 0) | 1 << place // step
    parts = [HEADER.pack(VERSION, len(terms), *traits, text.rstrip().endswith(("?", "？", "؟")))]
    for term, count in Counter(terms).items():
        level = _LEVEL[count] if count < len(_LEVEL) else 3
        parts.append(TERM.pack(term << 2 | level, passages[term]))
    return b"".join(parts)

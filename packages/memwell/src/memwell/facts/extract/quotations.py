"""Which parts of a turn the user only quotes."""

import re

from memwell.text.sentences import Span

# A mark straight after a digit means inches, and opens nothing.
_QUOTATION = re.compile(
    r'''""".{0,20000}?""" | "(?<!\d")[^"\n]{1,4000}" | “[^“”]{1,4000}” | „[^„“”]{1,4000}[“”]
      | «[^«»]{1,4000}» | 「[^「」]{1,4000}」 | ^[ ]*>.*?$''',
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def unquoted(text: str, spans: list[Span]) -> list[Span]:
    """Leave out the sentences that start inside a quotation and go little beyond it."""
    quotations = _QUOTATION.finditer(text)
    quotation = next(quotations, None)
    own = []
    for start, end in spans:
        while quotation and quotation.end() <= start:
            quotation = next(quotations, None)
        if not (quotation and quotation.start() <= start and end <= quotation.end() + 3):
            own.append((start, end))
    return own

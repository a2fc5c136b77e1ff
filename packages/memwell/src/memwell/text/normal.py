"""Unicode normalisation whose cost is bounded. Use it wherever the text may be a whole turn.

Python's own takes quadratic time on a run of combining marks, and holds the interpreter's lock
throughout. It also turns one character, such as U+FDFA, into as many as 18.
"""

import unicodedata
from typing import Literal

import regex

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

_MARK = r"[\p{M}\uff9e\uff9f]"  # the last two are letters that decompose into marks
# Unicode's own limit for a run is 30 (UAX #15). No language comes near it.
_TOO_MANY_MARKS = regex.compile(rf"({_MARK}{{30}}){_MARK}++")
_PORTION = regex.compile(rf"(?s).{{1,2000}}{_MARK}{{0,30}}")
_SHORT = 64


def normalized(form: Form, text: str) -> str:
    """Like `unicodedata.normalize`, and the same for any text that a person writes."""
    if len(text) <= _SHORT or text.isascii():
        return _portion(form, text)
    portions = (found[0] for found in _PORTION.finditer(text))
    return "".join(_portion(form, _TOO_MANY_MARKS.sub(r"\1", each)) for each in portions)


def _portion(form: Form, text: str) -> str:
    result = unicodedata.normalize(form, text)
    # Korean triples when it is decomposed. More than that is a run of ligatures, which is kept.
    if len(result) > (3 if form.endswith("D") else 2) * len(text) + _SHORT:
        return unicodedata.normalize("NFD" if form.endswith("D") else "NFC", text)
    return result

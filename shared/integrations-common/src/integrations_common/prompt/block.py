"""The prompt block: recalled text as data, which cannot close the block or pose as a message."""

import re
from collections.abc import Iterable
from datetime import datetime

TAG = "memwell_memory"
OPEN, CLOSE = f"<{TAG}>", f"</{TAG}>"

_BLOCK = re.compile(rf"{OPEN}(?:[^<]++|<(?!/?{TAG}>))*+{CLOSE}\s*")
# Controls, and the marks that reorder or hide text. Joiners stay: emoji and scripts need them.
_INVISIBLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)


def escape(text: str) -> str:
    """Put text on one line, with nothing in it that could open or close a tag."""
    return " ".join(_INVISIBLE.sub(" ", text).split()).replace("<", "&lt;")


def line(text: str, at: datetime | None, who: str) -> str:
    """Return one escaped, dated memory."""
    date = f"[{at.date()}] " if at else ""
    return f"{date}{escape(who)}: {escape(text)}"


def wrap(heading: str, lines: Iterable[str]) -> str:
    """Return escaped lines as one block that lists them, or `""` if there are none."""
    return around(heading, [f"- {item}" for item in lines])


def around(heading: str, lines: list[str]) -> str:
    """Put the tags and a heading around lines that are already laid out."""
    return "\n".join([OPEN, heading, *lines, CLOSE]) if lines else ""


def strip_blocks(text: str) -> str:
    """Remove our blocks from text that came back, so that memory never learns from itself."""
    return _BLOCK.sub("", text).strip() if OPEN in text and _BLOCK.search(text) else text

"""Pipeline headers: the lines with which a workflow tells a node who sent each message.

A header reads `=== INPUT FROM <source> (<role>) ===`. Sources may hold spaces, and messages are
not escaped, so a message may hold what looks like a header.
"""

import re
from dataclasses import dataclass

_HEADER = r"=== INPUT FROM ([^\r\n]{1,512}?) \((user|assistant|system|tool)\) ==="
_ANYWHERE = re.compile(rf"{_HEADER}\s*")
# It only looks ahead, since a look-alike that ends a message shares its blank line with the next.
_BOUNDARY = re.compile(rf"(?=(\n\n{_HEADER}\n\n))")


@dataclass(frozen=True, slots=True)
class Section:
    """One message of a node's input. `source` is None for text that came with no header."""

    source: str | None
    role: str
    text: str


def strip_headers(text: str) -> str:
    """Return the text without its headers, real or quoted."""
    return _ANYWHERE.sub("", text).strip()


def sections(text: str, unlabelled: str | None = None) -> list[Section]:
    """Split a node's input into its messages.

    `unlabelled` is the same messages, each opened by `(<role>) ` in place of its header. A
    look-alike stands in both texts and a real header only in one, so with it no message can pose
    as another sender's.
    """
    text, twin = f"\n\n{text}", f"\n\n{unlabelled or ''}"
    found: list[Section] = []
    source: str | None = None
    role, start, twin_start = "user", 0, 0
    for match in _BOUNDARY.finditer(text):
        twin_place = twin_start + match.start() - start
        if match.start() < start or twin.startswith(match[1][:5], twin_place):
            continue
        found.append(Section(source, role, strip_headers(text[start : match.start()])))
        source, role, start = match[2], match[3], match.end(1)
        twin_start = twin_place + len(f"\n\n({role}) ")
    found.append(Section(source, role, strip_headers(text[start:])))
    return [section for section in found if section.text]

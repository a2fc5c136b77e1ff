"""Changing JSON with comments, while every other character stays."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Place = Sequence[str | int]
"""The keys and indexes that lead to a value."""

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_NEXT = re.compile(r"[^\s,:]")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    """Raises `ValueError`, with the line and the column, if the text is not JSON."""
    return json.loads(_without_comments(text))


def add(text: str, place: Place, key: str | None, value: Any) -> str:
    """Add a last member to the object at `place` or, with no key, a last item to the array."""
    bare = _without_comments(text)
    start, members = _container(bare, place)
    closing = _decode(bare, start)[1] - 1
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := re.search(r'\n([ \t]+)"', bare)) else "  "
    outer = _indent_at(text, start)
    written = json.dumps(value, indent=step, ensure_ascii=False)
    lines = (written if key is None else f"{json.dumps(key)}: {written}").split("\n")
    new = "".join(f"{newline}{outer}{step}{line}" for line in lines)
    last = members[-1].end if members else start + 1
    comments = text[last:closing].rstrip()
    space = text[last + len(comments) : closing]
    if not members and not space:
        space = newline + outer
    return f"{text[:last]}{',' * bool(members)}{comments}{new}{space}{text[closing:]}"


def replace(text: str, place: Place, value: str) -> str:
    """Set the value at `place`. One that is already equal keeps its spelling."""
    _, members = _container(_without_comments(text), place[:-1])
    old = members[_index(members, place[-1])]
    if loads(text[old.value_start : old.end]) == value:
        return text
    return text[: old.value_start] + json.dumps(value, ensure_ascii=False) + text[old.end :]


def remove(text: str, place: Place) -> str:
    """Remove the value at `place`, with its key and its comma."""
    bare = _without_comments(text)
    start, members = _container(bare, place[:-1])
    at = _index(members, place[-1])
    gone = members[at]
    before, after = text[: gone.start], text[gone.end :]
    if at < len(members) - 1:
        comma = bare.index(",", gone.end)
        after = text[gone.end : comma] + text[comma + 1 :]
    elif at:
        comma = bare.index(",", members[at - 1].end)
        before = text[:comma] + text[comma + 1 : gone.start]
    if len(before.rstrip()) == start + 1 and after.lstrip()[0] in "]}":
        return before.rstrip() + after.lstrip()
    # The line break before it may end a comment, and then stays unless another follows.
    follows_comment = len(_without_comments(before).rstrip()) < len(before.rstrip())
    may_strip = not follows_comment or after[0] in "\r\n"
    return (before.rstrip() if may_strip else before) + after


def _without_comments(text: str) -> str:
    """Turn comments into spaces, so that every place in the text stays the same."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _container(bare: str, place: Place) -> tuple[int, list[_Member]]:
    start = _next(bare, 0)
    for key in place:
        members = _members(bare, start)
        start = members[_index(members, key)].value_start
    return start, _members(bare, start)


def _members(bare: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    end = opening + 1
    while bare[start := _next(bare, end)] not in "]}":
        key, value_start = len(members), start
        if bare[opening] == "{":
            key, end = _decode(bare, start)
            value_start = _next(bare, end)
        end = _decode(bare, value_start)[1]
        members.append(_Member(key, start, value_start, end))
    return members


def _index(members: list[_Member], key: str | int) -> int:
    """Of a key that stands twice, the last counts."""
    return max(at for at, member in enumerate(members) if member.key == key)


def _next(bare: str, start: int) -> int:
    found = _NEXT.search(bare, start)
    assert found  # the text is valid JSON
    return found.start()


def _indent_at(text: str, place: int) -> str:
    line = text[:place].rpartition("\n")[2]
    return line[: len(line) - len(line.lstrip(" \t"))]

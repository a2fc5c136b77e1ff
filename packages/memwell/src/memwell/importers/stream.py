"""Parsing JSON or JSON Lines a piece at a time, since an app's export can be larger than RAM."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO

from memwell.importers.document import BadFile, Document, Node, decode_value

_CHUNK_BYTES = 2**20
_NOT_SPACE = re.compile(r"\S")
_LONGEST_TOKEN = 16  # an error this near the end of the text may only mean that more must be read


class JsonStream:
    """The values of a file: one in JSON, one a line in JSON Lines."""

    def __init__(self, name: str, file: IO[bytes]) -> None:
        self._name, self._file = name, file
        self._text, self._at, self._line, self._column = "", 0, 1, 0
        start = file.read(4)
        self._decoder = codecs.getincrementaldecoder(json.detect_encoding(start))()
        self._append(start)

    def values(self) -> Iterator[Node | Iterator[Node]]:
        """Yield each value. A list comes as an iterator of its items, which must be used up."""
        while start := self._next_character():
            yield self._items() if start == "[" else self._value(())

    def _items(self) -> Iterator[Node]:
        self._advance(self._at + 1)
        place = 0
        while self._next_character() != "]":
            if place:
                if self._next_character() != ",":
                    raise self._not_json("Expecting ',' or ']'", self._at)
                self._advance(self._at + 1)
                self._next_character()
            yield self._value((place,))
            place += 1
        self._advance(self._at + 1)

    def _value(self, path: tuple[int, ...]) -> Node:
        while True:
            try:
                value, end = decode_value(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if is_cut and self._read_more():
                    continue
                raise self._not_json(error.msg.removesuffix(" at"), error.pos) from None
            except (RecursionError, ValueError):
                raise BadFile(
                    f"{self._name}, line {self._line}: the JSON nests too deeply, or holds an "
                    "endless number."
                ) from None
            if not (self._is_near_end(end) and self._read_more()):  # a number may go on
                document = Document(self._name, self._text[self._at : end], self._line, path)
                self._advance(end)
                return Node(document, (), value)

    def _next_character(self) -> str:
        """Skip white space, and return the character after it, or "" at the end of the file."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._advance(len(self._text))
            if not self._read_more():
                return ""
        self._advance(found.start())
        return found[0]

    def _is_near_end(self, offset: int) -> bool:
        return len(self._text) - offset < _LONGEST_TOKEN

    def _read_more(self) -> bool:
        # Reading several times what is held keeps the cost of parsing a long value again linear.
        data = self._file.read(max(_CHUNK_BYTES, 3 * (len(self._text) - self._at)))
        self._append(data)
        return bool(data)

    def _append(self, data: bytes) -> None:
        try:
            more = self._decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line = self._place(len(self._text))[0] + error.object.count(b"\n", 0, error.start)
            raise BadFile(
                f"{self._name}, line {line}: this is not Unicode text. Save it as UTF-8 or, if it "
                "is an archive, unpack it."
            ) from None
        if more:
            self._text, self._at = self._text[self._at :] + more, 0

    def _advance(self, offset: int) -> None:
        self._line, self._column = self._place(offset)
        self._at = offset

    def _place(self, offset: int) -> tuple[int, int]:
        """Return the line of an offset in the text, and its column from 0."""
        if breaks := self._text.count("\n", self._at, offset):
            return self._line + breaks, offset - self._text.rindex("\n", self._at, offset) - 1
        return self._line, self._column + offset - self._at

    def _not_json(self, cause: str, offset: int) -> BadFile:
        line, column = self._place(offset)
        since = f", in the value that starts on line {self._line}" * (line != self._line)
        return BadFile(
            f"{self._name}, line {line}: not JSON{since}. {cause} at column {column + 1}."
        )

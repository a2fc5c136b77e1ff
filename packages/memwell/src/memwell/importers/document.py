"""Values from a JSON file, each of which can say in an error which line it is on."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from integrations_common.contract.errors import InvalidInput
from integrations_common.engine_support import redact

T = TypeVar("T")

decode_value = json.JSONDecoder().raw_decode
_MEMBER = re.compile(r"[^\s,:]")
_SHOWN_CHARACTERS = 40


class BadFile(InvalidInput):
    """A file was refused. The message names the line and the cause."""


@dataclass(frozen=True, slots=True)
class Document:
    """The text of one value, which starts on `first_line` of the file and is found at `path`."""

    name: str
    text: str
    first_line: int
    path: tuple[int, ...]

    def line(self, offset: int) -> int:
        return self.first_line + self.text.count("\n", 0, offset)

    def find(self, offset: int, step: str | int) -> int | None:
        """Return where a member starts, given where its list or object does."""
        keyed = self.text[offset] == "{"
        if not keyed and self.text[offset] != "[":
            return None
        end, count, previous = offset + 1, 0, None
        while (found := _MEMBER.search(self.text, end)) and found[0] not in "]}":
            if (count % 2 and previous == step) if keyed else count == step:
                return found.start()
            previous, end = decode_value(self.text, found.start())
            count += 1
        return None


@dataclass(frozen=True, slots=True)
class Node:
    """A value, and its path within its document. Its line is worked out only for an error."""

    document: Document
    path: tuple[str | int, ...]
    value: Any

    def __getitem__(self, step: str | int) -> "Node":
        return Node(self.document, (*self.path, step), self.value[step])

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def items(self) -> list["Node"]:
        if not isinstance(self.value, list):
            raise self.bad(f"expected a list; got {_shown(self.value)}.")
        return [self[place] for place in range(len(self.value))]

    def parse(self, shape: TypeAdapter[T]) -> T:
        try:
            return shape.validate_python(self.value)
        except ValidationError as error:
            first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] in ("model_type", "dataclass_type"):
            cause = "expected a JSON object"
        if not isinstance(first["input"], dict):
            cause += f"; got {_shown(first['input'])}"
        raise self.bad(f"{cause}.", *first["loc"])

    def bad(self, cause: str, *further: str | int) -> BadFile:
        offset = 0
        for step in (*self.path, *further):
            offset = self.document.find(offset, step) or offset
        path = (*self.document.path, *self.path, *further)
        way = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        at = f", at {way.removeprefix('.')}" if way else ""
        return BadFile(f"{self.document.name}, line {self.document.line(offset)}{at}: {cause}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this value's line to a refusal by `Memory`'s own checks."""
        try:
            yield
        except InvalidInput as error:
            raise self.bad(str(error)) from None


def _shown(value: object) -> str:
    text = redact(json.dumps(value, ensure_ascii=False, default=str))
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"

"""Masking secrets in what DB-GPT stores: JSON inside JSON inside text, and the rows of queries."""

import functools
import json
import re
from typing import Any

from dbgpt_native_memory.tables import Table
from integrations_common.adapter import MASK, redact, redact_value, storable

_JSON_ON_A_LINE = re.compile(r'(?:\{"|\[["{\[]).*')
_ESCAPE = re.compile(r"(\\[nrt])")
_WORD_START = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?=(\S...))", re.DOTALL)
_HEAD = 4
_SHORTEST_IN_PROSE = 6
_LONGEST = 512


class Scrubber:
    """Masks what `redact` finds, and then the same value wherever it turns up again.

    A model repeats a password without the words that marked it as one. The values are known in
    RAM only, for as long as the agent lives.
    """

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._lengths: dict[str, set[int]] = {}

    def __call__(self, value: Any) -> Any:
        """Return text, or JSON-like data, as it may be stored."""
        known = len(self._secrets)
        clean = self._walk(value)
        # A secret that was recognised late may also stand in an earlier field.
        return self._walk(clean) if len(self._secrets) > known else clean

    def learn_columns(self, table: Table) -> None:
        """Note the cells of columns with names such as `password`."""
        for place, name in enumerate(table.columns):
            if _may_name_secret(name):
                for cell in (str(row[place]) for row in table.rows if place < len(row)):
                    if cell.lower() not in ("none", "null") and _is_secret(name, cell):
                        self._learn(cell)

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(storable(value))
        if isinstance(value, dict):
            return {self._walk(key): self._field(key, item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._walk(item) for item in value]
        return MASK if isinstance(value, int) and str(value) in self._secrets else value

    def _field(self, key: object, value: Any) -> Any:
        if isinstance(value, str | int) and _may_name_secret(key) and _is_secret(key, value):
            self._learn_unless_a_word(str(value))
            return MASK
        return self._walk(value)

    def _text(self, text: str) -> str:
        if text.startswith(("{", "[")):
            clean, rest = self._leading_json(text)
            if not rest:
                return clean
        text = _JSON_ON_A_LINE.sub(lambda found: "".join(self._leading_json(found[0])), text)
        text = self._redact(text)
        if "\\" in text:  # after an escaped line break, a key does not seem to start a word
            text = "".join(map(self._redact, _ESCAPE.split(text)))
        return self._mask_known(text)

    def _leading_json(self, text: str) -> tuple[str, str]:
        """Scrub JSON by its values, since a pattern would miss escaped text or break the syntax."""
        try:
            data, end = json.JSONDecoder().raw_decode(text)
            clean = self._walk(data)
        except (ValueError, RecursionError):
            return "", text
        return text[:end] if clean == data else json.dumps(clean, ensure_ascii=False), text[end:]

    def _redact(self, text: str) -> str:
        clean = redact(text)
        if clean != text:
            first, *between, last = clean.split(MASK)
            start = len(first)
            for piece in between:
                if (end := text.find(piece, start + 1)) < 0:
                    return clean
                self._learn_unless_a_word(text[start:end])
                start = end + len(piece)
            self._learn_unless_a_word(text[start : len(text) - len(last)])
        return clean

    def _learn_unless_a_word(self, secret: str) -> None:
        """Leave out a password such as `postgres`, which would be masked all over the work."""
        word = secret.isalpha() and (secret[1:].islower() or secret.isupper())
        if len(secret) >= _SHORTEST_IN_PROSE and not word:
            self._learn(secret)

    def _learn(self, secret: str) -> None:
        if _HEAD <= len(secret) <= _LONGEST and MASK not in secret:
            self._secrets.add(secret)
            self._lengths.setdefault(secret[:_HEAD], set()).add(len(secret))

    def _mask_known(self, text: str) -> str:
        """One pass, however many secrets a table of accounts has taught."""
        pieces, done = [], 0
        for found in _WORD_START.finditer(text) if self._secrets else ():
            start = found.start()
            if start < done or found[1] not in self._lengths:
                continue
            for end in sorted((start + n for n in self._lengths[found[1]]), reverse=True):
                after = text[end : end + 1]
                if text[start:end] in self._secrets and not (after.isascii() and after.isalnum()):
                    pieces += [text[done:start], MASK]
                    done = end
                    break
        return "".join([*pieces, text[done:]])


@functools.lru_cache(maxsize=1024)
def _may_name_secret(name: object) -> bool:
    return _is_secret(name, "aB3$aB3$")


def _is_secret(name: object, value: str | int) -> bool:
    return MASK in redact_value({name: value}).values()

"""CAMEL's working history, kept ready for a prompt.

CAMEL rebuilds every record for every model call. Here each is converted once, when it is saved.
"""

import copy
from bisect import insort
from dataclasses import dataclass
from typing import Any, cast

from camel.memories import MemoryRecord
from camel.storages import BaseKeyValueStorage, InMemoryKeyValueStorage

from integrations_common import Turn
from integrations_common.adapter import count_tokens, text_of
from synap_camel_ai.records import turn_of

Message = dict[str, Any]

_IMAGE_TOKENS = 1500


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """One message of a prompt. `turn` is None for what is never recorded."""

    id: str
    message: Message
    tokens: int
    flat: bool
    turn: Turn | None
    timestamp: float

    @classmethod
    def of(
        cls, message: Message, id: str = "", turn: Turn | None = None, timestamp: float = 0.0
    ) -> "Item":
        content = message.get("content")
        images = len(content) - 1 if isinstance(content, list) else 0
        words = f"{text_of(content)}{message.get('tool_calls', '')}"
        tokens = 4 + count_tokens(words) + images * _IMAGE_TOKENS
        flat = all(isinstance(value, str) for value in message.values())
        return cls(id, message, tokens, flat, turn, timestamp)

    @property
    def role(self) -> str:
        return str(self.message["role"])


def messages_of(items: list[Item]) -> list[Message]:
    """Return copies, since a model backend may edit what it is given."""
    return [item.message.copy() if item.flat else copy.deepcopy(item.message) for item in items]


class History(BaseKeyValueStorage):
    """Wraps the storage, since CAMEL also edits that directly, past the memory's methods."""

    def __init__(self, storage: BaseKeyValueStorage | None) -> None:
        self._storage = storage or InMemoryKeyValueStorage()
        self.system: list[Item] = []
        self.items: list[Item] = []
        self._add(self._storage.load())

    @property
    def summarized(self) -> bool:
        """Whether CAMEL's summary stands for the earlier turns."""
        return any(item.role == "assistant" and not item.turn for item in self.items)

    def save(self, records: list[dict[str, Any]]) -> None:
        self._storage.save(records)
        self._add(records)

    def load(self) -> list[dict[str, Any]]:
        return self._storage.load()

    def clear(self) -> None:
        self._storage.clear()
        self.system, self.items = [], []

    def _add(self, records: list[dict[str, Any]]) -> None:
        for record in map(MemoryRecord.from_dict, records):
            message = cast(Message, record.to_openai_message())
            item = Item.of(message, str(record.uuid), turn_of(record), record.timestamp)
            if item.role in ("system", "developer") and not (self.system and self.items):
                self.system.append(item)
            else:
                insort(self.items, item, key=lambda each: each.timestamp)


def window(items: list[Item], size: int | None) -> list[Item]:
    """Return the last `size` items, and more if that would part a result from its call."""
    if size is None:
        return items
    start = max(len(items) - size, 0)
    cut = start
    while cut < len(items) and items[cut].role == "user" and not items[cut].turn:
        cut += 1  # a tool's image comes as a user message, among the results
    if cut < len(items) and items[cut].role == "tool":
        while start and items[start].role != "assistant":
            start -= 1
    return items[start:]

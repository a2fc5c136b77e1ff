"""A dump of mem0's `get_all`. Each of its memories becomes a note, as `remember` would store it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field, TypeAdapter, field_validator
from pydantic_core.core_schema import ValidatorFunctionWrapHandler

from integrations_common.contract import limits
from integrations_common.contract.ids import seed
from integrations_common.contract.types import ASSISTANT, Entry, Turn
from integrations_common.engine_support import admit_entry, redact
from memwell.importers.chat import Name, Shape, Time
from memwell.importers.document import Node
from memwell.importers.messages import is_envelope, is_message

DEFAULT_TOP_K = 20
"""How many memories `get_all` returns unless it is asked for more."""

_LISTS = ("results", "memories")
_LAST_DAY = datetime(9999, 1, 1, tzinfo=UTC)


class _Memory(Shape):
    id: Name = None
    memory: str
    created_at: Time = None
    updated_at: Time = None
    expires_at: Time = Field(None, validation_alias="expiration_date")
    metadata: dict[str, Any] | None = None
    user_id: Name = None
    agent_id: Name = None
    run_id: Name = None
    actor_id: Name = None
    role: Name = None
    attributed_to: Name = None

    @field_validator("expires_at", mode="wrap")
    @classmethod
    def _end_of_day(cls, given: Any, parse: ValidatorFunctionWrapHandler) -> datetime | None:
        """mem0 still shows a memory on its expiration date, in UTC."""
        at: datetime | None = parse(given)
        if at is None or at >= _LAST_DAY:
            return None
        return at + timedelta(days=isinstance(given, str) and ":" not in given)


_MEMORY = TypeAdapter(_Memory)


def is_dump(node: Node) -> bool:
    """Say whether this is a memory, a reply of `get_all`, or several of them, also by user."""
    if isinstance(node.value, list):
        return bool(node.value) and node[0].has("memory") and is_dump(node[0])
    if not isinstance(node.value, dict) or is_message(node) or is_envelope(node):
        return False
    if _is_memory(node) or _is_reply(node):
        return True
    members = [] if node.has("role") else _members(node)
    return any(_is_reply(m) or (isinstance(m.value, list) and is_dump(m)) for m in members)


def read(node: Node) -> Iterator[tuple[str | None, Entry]]:
    """Yield each memory in a part of a dump, with the id of its user if it has one."""
    if isinstance(node.value, list):
        parts = node.items()
    elif _is_reply(node):
        parts = node[next(filter(node.has, _LISTS))].items()
    elif is_dump(node) and not _is_memory(node):
        parts = _members(node)
    else:
        memory = node.parse(_MEMORY)
        with node.blamed():
            if memory.user_id is not None:
                limits.check_id("user_id", memory.user_id)
            entry = admit_entry(_entry(memory), redacting=True, facts_only=False)
        if entry.turn.text.strip():
            yield memory.user_id, entry
        return
    for part in parts:
        yield from read(part)


def _is_memory(node: Node) -> bool:
    return node.has("memory")


def _is_reply(node: Node) -> bool:
    return not _is_memory(node) and any(map(node.has, _LISTS))


def _members(node: Node) -> list[Node]:
    return [node[key] for key in node.value]


def _entry(memory: _Memory) -> Entry:
    # An update replaces the words, so they are as old as the update.
    at = memory.updated_at or memory.created_at or datetime.now(UTC)
    created = memory.created_at or at
    more = {"run_id": memory.run_id, "created_at": created != at and created.isoformat()}
    metadata = {key: value for key, value in more.items() if value} | (memory.metadata or {})
    is_assistants = "assistant" in (memory.role, memory.attributed_to)
    speaker = ASSISTANT if is_assistants else memory.actor_id
    # With the words in the id, a memory that mem0 has reworded since the last import is new.
    id = seed(memory.id, redact(memory.memory))
    note = Turn("user", memory.memory, id, speaker, at, metadata, relayed=is_assistants)
    # A note's fingerprint is a second id of its fact, so `get` and `forget` take mem0's id.
    return Entry("note", None, note, memory.id, None, memory.agent_id, memory.expires_at)

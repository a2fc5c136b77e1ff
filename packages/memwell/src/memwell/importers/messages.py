"""OpenAI-style messages: loose, in lists, or under `messages`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field, TypeAdapter, field_validator, model_validator

from integrations_common.contract.types import Turn
from memwell.importers.chat import AnyRole, Chat, Name, Shape, Time, none_if_blank, words
from memwell.importers.document import Node

_TEXT = ("content", "text", "message")
_TIME = (
    "at",
    "timestamp",
    "created_at",
    "createdAt",
    "create_time",
    "created",
    "time",
    "date",
    "ts",
)
_CONVERSATION = (
    "conversation_id",
    "conversationId",
    "conversation",
    "session_id",
    "sessionId",
    "session",
    "thread_id",
    "chat_id",
)
_LISTS = ("messages", "turns")
_WORDLESS = {"tool_calls", "function_call", "refusal", "audio"}
_WORDLESS_ITEMS = ("function_call", "reasoning", "web_search_call", "file_search_call")


def _any_of(*keys: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*keys))


class _Keyed(Shape):
    user_id: Name = None

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """A key that is null or blank must not hide another name for the same thing."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if none_if_blank(value) is not None}


class _Message(_Keyed):
    role: AnyRole
    text: Any = _any_of(*_TEXT)
    id: Name = _any_of("id", "turn_id", "message_id", "uuid")
    speaker: Name = _any_of("speaker", "name", "author")
    at: Time = _any_of(*_TIME)
    conversation: Name = _any_of(*_CONVERSATION)
    metadata: dict[str, Any] | None = None
    relayed: bool = False

    @field_validator("text")
    @classmethod
    def _words(cls, content: Any) -> str:
        for part in content if isinstance(content, list) else [content]:
            if isinstance(part, list) or (
                isinstance(part, dict) and not part.keys() & {"type", "text"}
            ):
                raise ValueError("content is text, or a list of parts that each have a `type`")
            if isinstance(part, dict) and part.get("type") == "text" and "text" not in part:
                raise ValueError("a part of type `text` has its words under the key `text`")
        return words(content)


class _Envelope(_Keyed):
    id: Name = _any_of(*_CONVERSATION, "id")
    at: Time = _any_of(*_TIME)


_MESSAGE, _ENVELOPE = TypeAdapter(_Message), TypeAdapter(_Envelope)


def is_message(node: Node) -> bool:
    return any(map(node.has, _TEXT))


def is_envelope(node: Node) -> bool:
    return any(map(node.has, _LISTS))


def read(nodes: Sequence[Node | list[Node]]) -> list[Chat]:
    """Each list is a conversation, as are the loose messages, unless an id says otherwise."""
    reader, loose = _Reader(), Chat()
    for node in nodes:
        if isinstance(node, list):
            reader.add(node, Chat())
        elif is_envelope(node):
            envelope = node.parse(_ENVELOPE)
            reader.check_user(envelope, node)
            items = node[next(filter(node.has, _LISTS))].items()
            reader.add(items, Chat(envelope.id), envelope.at)
        elif isinstance(node.value, list):
            reader.add(node.items(), Chat())
        else:
            reader.add([node], loose)
    return list(reader.chats.values())


class _Reader:
    def __init__(self) -> None:
        self.chats: dict[str | int, Chat] = {}
        self._user: str | None = None

    def add(self, nodes: list[Node], around: Chat, at: datetime | None = None) -> None:
        said = [(self._message(node), node) for node in nodes]
        turns = [
            Turn(m.role, m.text or "", m.id, m.speaker, m.at or at, m.metadata, m.relayed)
            for m, _ in said
        ]
        earlier = self.chats[around.id].turns if around.id in self.chats else []
        resent = _starts_over([message for message, _ in said], at, earlier)
        for place in range(len(earlier) if resent else 0, len(turns)):
            message, node = said[place]
            name = message.conversation or around.id
            chat = self.chats.setdefault(name or id(around), Chat(name) if name else around)
            chat.turns.append((turns[place], node))

    def check_user(self, keyed: _Keyed, node: Node) -> None:
        self._user = self._user or keyed.user_id
        if keyed.user_id not in (None, self._user):
            raise node.bad(
                f"the file holds users {self._user!r} and {keyed.user_id!r}, and an import is for "
                "one. Split it or, if they are speakers in one chat, rename the key to `speaker`."
            )

    def _message(self, node: Node) -> _Message:
        # The Responses API lists tool calls and their results as items with no role.
        kind = node.value["type"] if node.has("type") and not node.has("role") else None
        if kind in _WORDLESS_ITEMS:
            return _Message(role="assistant")
        if kind == "function_call_output":
            node = replace(
                node, value={**node.value, "role": "tool", "text": node.value.get("output")}
            )
        message = node.parse(_MESSAGE)
        if not node.value.keys() & {*_TEXT, *_WORDLESS}:
            raise node.bad("the message has no `content` or `text`.")
        self.check_user(message, node)
        return message


def _starts_over(
    messages: list[_Message], at: datetime | None, earlier: list[tuple[Turn, Node]]
) -> bool:
    """Say whether the messages repeat the `earlier` ones, as each request in a log does."""
    if len(messages) < max(len(earlier), 2):
        return False
    # The list's own time is that of the request, so it says nothing about the resent messages.
    # But a list that ends in an answer is no request: at another time, it is a second exchange.
    own_time = at if len(messages) == len(earlier) and messages[-1].role == "assistant" else None
    return all(
        (old.role, old.text, old.id) == (new.role, new.text or "", new.id)
        and (new.at or own_time) in (None, old.at)
        for (old, _), new in zip(earlier, messages, strict=False)
    )

"""ChatGPT's `conversations.json`: each conversation is a tree, of which one branch is current."""

import re
from typing import Any

from pydantic import TypeAdapter

from integrations_common.contract.types import Turn
from memwell.importers.chat import AnyRole, Chat, Name, Shape, Time, words
from memwell.importers.document import Node

# The app draws these stretches, fenced by private-use characters, as links to its sources.
_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201")


class _Author(Shape):
    role: AnyRole
    name: Name = None


class _Content(Shape):
    parts: list[Any] | None = None
    text: str | None = None


class _Message(Shape):
    author: _Author
    content: _Content | None = None
    create_time: Time = None
    recipient: Name = None
    metadata: dict[str, Any] | None = None


class _Branch(Shape):
    parent: Name = None
    children: list[str] | None = None


class _Conversation(Shape):
    conversation_id: Name = None
    id: Name = None
    create_time: Time = None
    current_node: Name = None
    mapping: dict[str, _Branch]


_CONVERSATION, _MESSAGE = TypeAdapter(_Conversation), TypeAdapter(_Message)


def read(node: Node) -> Chat:
    conversation = node.parse(_CONVERSATION)
    chat, at = Chat(conversation.conversation_id or conversation.id), conversation.create_time
    for key in _current_branch(conversation, node):
        if not node["mapping"][key].value.get("message"):
            continue
        source = node["mapping"][key]["message"]
        message = source.parse(_MESSAGE)
        at = message.create_time or at
        chat.turns.append(
            (Turn(message.author.role, _text(message), key, message.author.name, at), source)
        )
    return chat


def _current_branch(conversation: _Conversation, node: Node) -> list[str]:
    mapping = conversation.mapping
    leaves = [key for key, branch in mapping.items() if not branch.children]
    key = conversation.current_node or next(reversed(leaves), None)
    way: dict[str, None] = {}
    while key is not None:
        if key not in mapping or key in way:
            raise node.bad(f"the way up from `current_node` breaks or loops at {key!r}.", "mapping")
        way[key] = None
        key = mapping[key].parent
    return list(reversed(way))


def _text(message: _Message) -> str:
    """Return what the user saw: no hidden set-up, call to a tool or reasoning."""
    hidden = (message.metadata or {}).get("is_visually_hidden_from_conversation")
    if hidden or message.recipient not in (None, "all") or not message.content:
        return ""
    return _CITATION.sub("", words(message.content.parts or message.content.text))

"""Claude's `conversations.json`."""

from typing import Any

from pydantic import TypeAdapter

from integrations_common.contract.types import Turn
from memwell.importers.chat import AnyRole, Chat, Name, Shape, Time, words
from memwell.importers.document import Node


class _Message(Shape):
    uuid: Name = None
    sender: AnyRole
    text: str | None = None
    content: list[Any] | None = None
    created_at: Time = None


class _Conversation(Shape):
    uuid: Name = None
    created_at: Time = None


_CONVERSATION, _MESSAGE = TypeAdapter(_Conversation), TypeAdapter(_Message)


def read(node: Node) -> Chat:
    conversation = node.parse(_CONVERSATION)
    chat, at = Chat(conversation.uuid), conversation.created_at
    for source in node["chat_messages"].items():
        message = source.parse(_MESSAGE)
        at = message.created_at or at
        # `text` also holds reasoning and stand-ins for tool use, which the parts keep apart.
        text = words(message.content or message.text)
        chat.turns.append((Turn(message.sender, text, message.uuid, None, at), source))
    return chat

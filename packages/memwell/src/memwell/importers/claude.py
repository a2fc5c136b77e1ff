"""Claude's export: the current branch of each conversation."""

from typing import Any

from pydantic import TypeAdapter

from integrations_common.contract.types import Turn
from memwell.importers.chat import AnyRole, Chat, Name, Shape, Time, branch_to, words
from memwell.importers.document import Node

_NO_PARENT = "00000000-0000-4000-8000-000000000000"


class _Message(Shape):
    uuid: Name = None
    parent_message_uuid: Name = None
    sender: AnyRole
    text: str | None = None
    content: list[Any] | None = None
    created_at: Time = None


class _Conversation(Shape):
    uuid: Name = None
    created_at: Time = None
    current_leaf_message_uuid: Name = None


_CONVERSATION, _MESSAGE = TypeAdapter(_Conversation), TypeAdapter(_Message)


def read(node: Node) -> Chat:
    conversation = node.parse(_CONVERSATION)
    chat, at = Chat(conversation.uuid), conversation.created_at
    sources = node["chat_messages"].items()
    messages = [source.parse(_MESSAGE) for source in sources]
    for place in _current_branch(messages, conversation.current_leaf_message_uuid, node):
        message = messages[place]
        at = message.created_at or at
        # `text` also holds reasoning and stand-ins for tool use, which the parts keep apart.
        text = words(message.content or message.text)
        chat.turns.append((Turn(message.sender, text, message.uuid, None, at), sources[place]))
    return chat


def _current_branch(messages: list[_Message], last: str | None, node: Node) -> list[int]:
    """Return places in `messages`. If the export names no `last` message, it is the newest."""
    places = {message.uuid: place for place, message in enumerate(messages) if message.uuid}
    is_tree = any(message.parent_message_uuid in places for message in messages)
    if not is_tree or len(places) < len(messages):  # older exports are plain lists
        return list(range(len(messages)))
    parents: dict[str, str | None] = {}
    previous = None
    for uuid, message in zip(places, messages, strict=True):
        named = message.parent_message_uuid
        opens = named == _NO_PARENT and message.sender == "user"
        parents[uuid] = named if named in places else None if opens else previous
        previous = uuid
    if last not in places:
        answered = set(parents.values())
        ends = [uuid for uuid in reversed(places) if uuid not in answered] or list(places)
        last = max(ends, key=lambda uuid: str(messages[places[uuid]].created_at or ""))
    return [places[uuid] for uuid in branch_to(last, parents, node["chat_messages"])]

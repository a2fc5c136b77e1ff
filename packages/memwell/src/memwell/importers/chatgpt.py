"""ChatGPT's export: the words that the user saw, on the current branch of each conversation."""

import json
import re
from typing import Any

from pydantic import TypeAdapter

from integrations_common.contract.types import Turn
from memwell.importers.chat import Chat, Name, Shape, Time, branch_to, words
from memwell.importers.document import Node

# The app draws U+E200 kind U+E202 argument ... U+E201 as a citation, an image, a link or a name.
_WIDGET = re.compile("( ?)\ue200([^\ue200\ue201]*)\ue201")
_LINKS = ("url", "link_title", "video")
_OTHER_MARKS = re.compile(
    "\ue200[a-z_]*(?:\ue202[a-z0-9]*)*"  # a widget that was cut off when the answer was stopped
    "|[\ue201-\ue204]"  # U+E203 and U+E204 surround visible words that have a source
    "| ?【[^【】†]*†[^【】]*】"
    r"| ?:contentReference\[oaicite:\d+\]\{index=\d+\}"
)
_HIDING_FLAGS = ("is_visually_hidden_from_conversation", "is_thinking_preamble_message")


class _Author(Shape):
    role: str
    name: Name = None


class _Content(Shape):
    parts: list[Any] | None = None
    text: str | None = None


class _Message(Shape):
    content: _Content | None = None
    create_time: Time = None
    recipient: Name = None
    channel: Name = None
    metadata: dict[str, Any] | None = None


class _Signed(Shape):
    author: _Author


class _Branch(Shape):
    parent: Name = None
    message: _Signed | None = None


class _Conversation(Shape):
    conversation_id: Name = None
    id: Name = None
    create_time: Time = None
    current_node: Name = None
    mapping: dict[str, _Branch]


_CONVERSATION, _MESSAGE = TypeAdapter(_Conversation), TypeAdapter(_Message)


def is_private(node: Node) -> bool:
    """Say whether the user told ChatGPT not to remember this conversation."""
    return node.has("is_do_not_remember") and bool(node.value["is_do_not_remember"])


def read(node: Node) -> Chat:
    conversation = node.parse(_CONVERSATION)
    chat, at = Chat(conversation.conversation_id or conversation.id), conversation.create_time
    parents = {key: branch.parent for key, branch in conversation.mapping.items()}
    answered = set(parents.values())
    last = conversation.current_node or next(
        (k for k in [*parents][::-1] if k not in answered), None
    )
    for key in branch_to(last, parents, node["mapping"]):
        signed = conversation.mapping[key].message
        # The tools' messages are scraped pages, reasoning, and instructions to the model.
        if not signed or signed.author.role not in ("user", "assistant"):
            continue
        source = node["mapping"][key]["message"]
        message = source.parse(_MESSAGE)
        at = message.create_time or at
        role: Any = signed.author.role
        chat.turns.append((Turn(role, _text(message), key, signed.author.name, at), source))
    return chat


def _text(message: _Message) -> str:
    """Return what the user saw: no hidden set-up, call to a tool or reasoning."""
    hidden = any(map((message.metadata or {}).get, _HIDING_FLAGS)) or message.channel == "analysis"
    if hidden or message.recipient not in (None, "all") or not message.content:
        return ""
    text = words(message.content.parts or message.content.text)
    return _OTHER_MARKS.sub("", _WIDGET.sub(_words_shown, text))


def _words_shown(widget: re.Match[str]) -> str:
    """A link or a name is part of its sentence. Citations and images leave nothing."""
    kind, _, arguments = widget[2].partition("\ue202")
    argument = arguments.partition("\ue202")[0]
    if kind.endswith("entity"):
        try:
            argument = words(json.loads(argument)[1])  # such as ["city", "Oban", "in Scotland"]
        except (ValueError, LookupError, TypeError, RecursionError):
            return widget[1] + argument
    return widget[1] + argument if kind in _LINKS or kind.endswith("entity") else ""

"""LangChain's messages as turns, and memories as parts of its messages."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)

from integrations_common import Turn
from integrations_common.adapter import TOOL_TURN, Parts, Role, joined, led_by, turn_of

_CHAT_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant"}


class Said(NamedTuple):
    """A message whose text has not been read: most of a long thread never needs to be."""

    role: Role
    message: BaseMessage


def said_in_state(state: Any) -> list[Said]:
    messages = state["messages"] if isinstance(state, Mapping) else state.messages
    return said_in(convert_to_messages(messages))


def said_in(messages: Iterable[BaseMessage]) -> list[Said]:
    return [Said(role, message) for message in messages if (role := _role(message))]


def turns_of(said: Iterable[Said]) -> list[Turn]:
    return [TOOL_TURN if role == "tool" else turn_of(role, m.content, m.id) for role, m in said]


def showing(messages: list[BaseMessage], parts: Parts) -> list[BaseMessage]:
    """Return a copy with the persona in the system message, and the rest in the user's latest."""
    shown, (persona, recalled) = list(messages), parts
    place = next((n for n in reversed(range(len(shown))) if _role(shown[n]) == "user"), None)
    if recalled and place is not None:
        content = led_by(recalled, shown[place].content)
        shown[place], recalled = shown[place].model_copy(update={"content": content}), ""
    return _in_system_message(shown, joined(persona, recalled))


def _role(message: BaseMessage) -> Role | None:
    if isinstance(message, HumanMessage):
        # LangChain marks its summaries and notices, which no person typed, with `lc_source`.
        return None if "lc_source" in message.additional_kwargs else "user"
    if isinstance(message, AIMessage):
        return "assistant"
    if isinstance(message, ChatMessage):
        return _CHAT_ROLES.get(message.role)
    return "tool" if isinstance(message, ToolMessage) else None


def _in_system_message(messages: list[BaseMessage], block: str) -> list[BaseMessage]:
    if not block:
        return messages
    if not messages or not isinstance(system := messages[0], SystemMessage):
        return [SystemMessage(block), *messages]
    # Some providers take one system message only. Its parts may carry cache marks, so they stay.
    own = system.content
    content = (
        f"{own}\n\n{block}" if isinstance(own, str) else [*own, {"type": "text", "text": block}]
    )
    return [system.model_copy(update={"content": content}), *messages[1:]]

"""Recall, recording and tools for the nodes of a graph."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Unpack

from cachetools import TTLCache
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    MessageLikeRepresentation,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.tools import BaseTool, tool
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from integrations_common import Backend, Turn
from integrations_common.adapter import (
    TOOL_TURN,
    Adapter,
    Chat,
    Options,
    Role,
    latest_exchange,
    threaded,
    turn_of,
)
from integrations_common.tools import SEARCH_DESCRIPTION, STORE_DESCRIPTION

_FIX = 'Pass context={"user_id": ...} to invoke(), or give the memory a fixed user_id.'
_CHAT_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant"}


class GraphMemory:
    """Long-term memory for a graph that you build. Call it from inside a node.

    The user is the `user_id` of the run's context or of its `configurable`, and the conversation
    is its `thread_id`. `backend` and `options` are those of `integrations_common.adapter.Adapter`.

    Attributes:
        tools: `search_memory` and `store_memory`, which act for the run's user.
    """

    def __init__(self, backend: str | Backend | None = None, **options: Unpack[Options]) -> None:
        self._adapter = Adapter(backend, _FIX, **options)
        # All that a run can hold is checkpointed, so a turn's recall waits here for its next model
        # call. Recording drops it; the bounds are for runs that never get that far.
        self._chats: TTLCache[object, Chat] = TTLCache(maxsize=1024, ttl=300)
        self._lock = threading.Lock()

        @tool(description=SEARCH_DESCRIPTION)
        def search_memory(query: str) -> str:
            return self._chat().search(query)

        @tool(description=STORE_DESCRIPTION)
        def store_memory(content: str) -> str:
            return self._chat().store(content)

        self.tools: list[BaseTool] = [search_memory, store_memory]

    def recall(self, messages: Iterable[MessageLikeRepresentation]) -> list[BaseMessage]:
        """Return a copy of `messages` for the model, with memories in its system message."""
        prompt = convert_to_messages(messages)
        chat, seen = self._chat(), _said(prompt)
        question = next((each for each in reversed(seen) if each.role == "user"), None)
        if question and question.message.id:
            with self._lock:
                chat = self._chats.setdefault(_key(chat, question), chat)
        return _with_block(prompt, chat.recall(_turns(seen)))

    def record(self, state: Any) -> None:
        """Store the latest exchange in the state's `messages`. Use it as the graph's last node."""
        chat, said = self._chat(), _in_state(state)
        start = len(said) - len(latest_exchange(said))
        # A run can hold several exchanges. An earlier one is new if its recall is still waiting.
        with self._lock:
            for place in (n for n in reversed(range(len(said))) if said[n].role == "user"):
                if self._chats.pop(_key(chat, said[place]), None):
                    start -= len(latest_exchange(said[:start])) if place < start else 0
                elif place < start:
                    break
        chat.record(_turns(said[start:]))

    def record_so_far(self, state: Any) -> None:
        """Store what a run has said until now, and keep its recall for the next model call."""
        self._chat().record(_turns(latest_exchange(_in_state(state))))

    arecall = threaded(recall)
    arecord = threaded(record)
    arecord_so_far = threaded(record_so_far)

    def _chat(self) -> Chat:
        configurable = get_config()["configurable"]
        return self._adapter.chat(
            get_runtime().context, configurable.get("thread_id"), configurable
        )


class _Said(NamedTuple):
    """A message whose text has not been read: most of a long thread never needs to be."""

    role: Role
    message: BaseMessage


def _key(chat: Chat, question: _Said) -> object:
    return chat.memory.scope, chat.conversation_id, question.message.id


def _in_state(state: Any) -> list[_Said]:
    messages = state["messages"] if isinstance(state, Mapping) else state.messages
    return _said(convert_to_messages(messages))


def _said(messages: Iterable[BaseMessage]) -> list[_Said]:
    return [_Said(role, message) for message in messages if (role := _role(message))]


def _role(message: BaseMessage) -> Role | None:
    if isinstance(message, HumanMessage):
        # LangChain marks its summaries and notices, which no person typed, with `lc_source`.
        return None if "lc_source" in message.additional_kwargs else "user"
    if isinstance(message, AIMessage):
        return "assistant"
    if isinstance(message, ChatMessage):
        return _CHAT_ROLES.get(message.role)
    return "tool" if isinstance(message, ToolMessage) else None


def _turns(said: Iterable[_Said]) -> list[Turn]:
    return [TOOL_TURN if role == "tool" else turn_of(role, m.content, m.id) for role, m in said]


def _with_block(messages: list[BaseMessage], block: str) -> list[BaseMessage]:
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

"""Recall, recording and tools for the nodes of a graph."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from cachetools import TTLCache
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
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
from integrations_common.adapter import TOOL_TURN, Adapter, Chat, Options, latest_exchange, turn_of
from integrations_common.threads import threaded
from integrations_common.tools import SEARCH_DESCRIPTION, STORE_DESCRIPTION

_FIX = 'Pass context={"user_id": ...} to invoke(), or give the memory a fixed user_id.'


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
        seen = _turns(prompt)
        chat = self._chat()
        if key := _key(chat, seen):
            with self._lock:
                chat = self._chats.setdefault(key, chat)
        return _with_block(prompt, chat.recall(seen))

    def record(self, state: Any) -> None:
        """Store the latest exchange in the state's `messages`. Use it as the graph's last node."""
        chat, turns = self._chat(), _exchange(state)
        with self._lock:
            self._chats.pop(_key(chat, turns), None)
        chat.record(turns)

    def record_so_far(self, state: Any) -> None:
        """Store what a run has said until now, and keep its recall for the next model call."""
        self._chat().record(_exchange(state))

    arecall = threaded(recall)
    arecord = threaded(record)
    arecord_so_far = threaded(record_so_far)

    def _chat(self) -> Chat:
        configurable = get_config()["configurable"]
        return self._adapter.chat(
            get_runtime().context, configurable.get("thread_id"), configurable
        )


def _key(chat: Chat, turns: Sequence[Turn]) -> object:
    asked = next((turn.id for turn in reversed(turns) if turn.role == "user"), None)
    return asked and (chat.memory.scope, chat.conversation_id, asked)


def _exchange(state: Any) -> Sequence[Turn]:
    messages = state["messages"] if isinstance(state, Mapping) else state.messages
    return latest_exchange(_turns(convert_to_messages(messages)))


def _turns(messages: Iterable[BaseMessage]) -> list[Turn]:
    turns = []
    for message in messages:
        # LangChain marks its summaries and notices, which no person typed, with `lc_source`.
        if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs:
            turns.append(turn_of("user", message.content, message.id))
        elif isinstance(message, AIMessage):
            turns.append(turn_of("assistant", message.content, message.id))
        elif isinstance(message, ToolMessage):
            turns.append(TOOL_TURN)
    return turns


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

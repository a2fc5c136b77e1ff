"""Recall, recording and tools for the nodes of a graph."""

import threading
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Unpack
from uuid import UUID

from cachetools import TTLCache
from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages
from langchain_core.tools import BaseTool, tool
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from integrations_common import Backend
from integrations_common.adapter import (
    Adapter,
    Chat,
    Options,
    Parts,
    guard,
    latest_exchange,
    threaded,
)
from integrations_common.tools import SEARCH_DESCRIPTION, STORE_DESCRIPTION, WITHHOLD_DESCRIPTION
from memwell_langgraph.messages import Said, said_in, said_in_state, showing, turns_of

_FIX = 'Pass context={"user_id": ...} to invoke(), or give the memory a fixed user_id.'
_UUID_EPOCH = datetime(1582, 10, 15, tzinfo=UTC)


class GraphMemory:
    """Long-term memory for a graph that you build. Call it from inside a node.

    The user is the `user_id` of the run's context or of its `configurable`, and the conversation
    is its `thread_id`. `backend` and `options` are those of `integrations_common.adapter.Adapter`.

    Attributes:
        tools: `search_memory`, `store_memory` and, where the backend can, `withhold_memory`.
            They act for the run's user.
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

        @tool(description=WITHHOLD_DESCRIPTION)
        def withhold_memory(content: str) -> str:
            return self._chat().withhold(content)

        self.tools: list[BaseTool] = [search_memory, store_memory]
        if self._adapter.can_withhold:
            self.tools.append(withhold_memory)

    def recall(self, messages: Iterable[MessageLikeRepresentation]) -> list[BaseMessage]:
        """Return a copy of `messages` for the model, with memories in it.

        The persona joins the system message, and the rest joins the user's latest message.
        """
        prompt = convert_to_messages(messages)
        return showing(prompt, self.recall_parts(prompt))

    def recall_parts(self, messages: Iterable[MessageLikeRepresentation]) -> Parts:
        """Return the `persona` and what was `recalled` for `messages`, to place them yourself."""
        chat, seen = self._chat(), said_in(convert_to_messages(messages))
        question = next((each for each in reversed(seen) if each.role == "user"), None)
        if question and question.message.id:
            with self._lock:
                chat = self._chats.setdefault(_key(chat, question), chat)
        return chat.recall_parts(turns_of(seen), forked_at=_forked_at())

    def record(self, state: Any) -> None:
        """Store the latest exchange in the state's `messages`. Use it as the graph's last node."""
        chat, said = self._chat(), said_in_state(state)
        start = len(said) - len(latest_exchange(said))
        # A run can hold several exchanges. An earlier one is new if its recall is still waiting.
        with self._lock:
            for place in (n for n in reversed(range(len(said))) if said[n].role == "user"):
                if self._chats.pop(_key(chat, said[place]), None):
                    start -= len(latest_exchange(said[:start])) if place < start else 0
                elif place < start:
                    break
        chat.record(turns_of(said[start:]))

    def record_so_far(self, state: Any) -> None:
        """Store what a run has said until now, and keep its recall for the next model call."""
        self._chat().record(turns_of(latest_exchange(said_in_state(state))))

    arecall = threaded(recall)
    arecall_parts = threaded(recall_parts)
    arecord = threaded(record)
    arecord_so_far = threaded(record_so_far)

    def _chat(self) -> Chat:
        configurable = get_config()["configurable"]
        return self._adapter.chat(
            get_runtime().context, configurable.get("thread_id"), configurable
        )


def _key(chat: Chat, question: Said) -> object:
    return chat.key, question.message.id


def _forked_at() -> datetime | None:
    """Return when the checkpoint was saved that the caller named, if the caller named one."""
    with guard("Reading the run's checkpoint"):
        if named := get_config().get("metadata", {}).get("checkpoint_id"):
            # LangGraph's ids are UUIDs of version 6, which count tenths of a microsecond.
            id = UUID(named)
            if id.version == 6:
                ticks = id.time_low << 28 | id.time_mid << 12 | id.time_hi_version & 0xFFF
                return _UUID_EPOCH + timedelta(microseconds=ticks // 10)
    return None

"""CAMEL's chat history, with long-term memory around it."""

import threading
from dataclasses import replace
from typing import Any, cast
from uuid import uuid4

from camel.agents import ChatAgent
from camel.memories import ChatHistoryMemory, ContextRecord, MemoryRecord
from camel.messages import BaseMessage, OpenAIMessage
from camel.storages import BaseKeyValueStorage
from camel.types import OpenAIBackendRole
from camel.utils import BaseTokenCounter

from integrations_common import ConfigurationError
from integrations_common.adapter import (
    CONTEXT_TOKENS,
    Chat,
    Id,
    OnError,
    check_count,
    guard,
    threaded,
)
from synap_camel_ai import records as meaning
from synap_camel_ai.connection import Mode, Source, as_stored, backend_of, chat_of, raising
from synap_camel_ai.conversation import Continuity
from synap_camel_ai.history import History, messages_of, window
from synap_camel_ai.prompt import Prompter
from synap_camel_ai.short_term import SystemMessage
from synap_camel_ai.speakers import is_relayed
from synap_camel_ai.stamps import Stamper
from synap_camel_ai.tokens import Limits


class SynapAgentMemory(ChatHistoryMemory):
    """Records an agent's turns, and adds what they recall to its prompts.

    Pass it as `ChatAgent(memory=...)`, one for each agent. `long_term` is the user's `Memory`.

    Args:
        sdk: A `MaximemSynapSDK`, a backend URL or a `Backend`; `backend=` is another name for it.
            By default `MEMWELL_URL`, else a file in the data folder.
        user_id: Whose memory it is.
        customer_id: With `user_id`, part of the boundary: two customers' `alice` are two people.
        conversation_id: Where turns are recorded. By default `camel-{agent_id}`. Given one, the
            agent continues that conversation: its model is shown the earlier turns.
        mode: How Synap searches.
        max_results: The most memories that a turn recalls.
        budget: The most tokens that they take.
        token_limit: By default the agent's.
        token_counter: By default that of the agent's model.
        window_size: Show the model only this many records, and whole tool rounds.
        on_error: Whether a turn that was not written is logged, or raises `SynapIntegrationError`.
        relayed: True if all input is another agent's, so that it states no facts of the user's,
            and False if all of it is the user's. By default each message's form decides.
        options: `namespace`, `shared` and `metadata`, and `Memory`'s `recall_timeout`, `redact`,
            `facts_only` and `outbox`.

    Raises:
        ConfigurationError: An argument is wrong. It is a `ValueError`.
    """

    def __init__(
        self,
        sdk: Source = None,
        user_id: Id | None = None,
        *,
        customer_id: Id | None = None,
        conversation_id: Id | None = None,
        agent_id: str | None = None,
        mode: Mode | None = None,
        max_results: int = 12,
        budget: int = CONTEXT_TOKENS,
        token_limit: int | None = None,
        token_counter: BaseTokenCounter | None = None,
        window_size: int | None = None,
        storage: BaseKeyValueStorage | None = None,
        on_error: OnError = "fallback",
        relayed: bool | None = None,
        backend: Source = None,
        **options: Any,
    ) -> None:
        sizes = {"max_results": max_results, "window_size": window_size, "token_limit": token_limit}
        try:
            for name, size in sizes.items():
                check_count(name, size or 0)
        except ValueError as error:
            raise ConfigurationError(str(error)) from None
        store = backend_of(sdk, backend, mode)
        chat = chat_of(store, user_id, customer_id, on_error=on_error, budget=budget, **options)
        self.long_term, self._metadata = chat.memory, chat.metadata
        # Events never raise and never wait, whatever `on_error` is.
        self._reporter = chat_of(store, user_id, customer_id, **options).memory
        self._settings: dict[str, Any] = dict(
            options,
            user_id=user_id,
            customer_id=customer_id,
            conversation_id=conversation_id,
            budget=budget,
            token_counter=token_counter,
            on_error=on_error,
            relayed=relayed,
            **sizes,
        )
        self._history = History(storage)
        self._limits = Limits(token_counter, token_limit)
        super().__init__(self._limits, self._history, agent_id=agent_id or str(uuid4()))
        self.window_size = window_size
        named = conversation_id not in (None, "")
        self._prompter = Prompter(
            self._history, self._limits, window_size, max_results, continues=named
        )
        self._ancestors: list[Continuity] = []
        self._system: BaseMessage | None = None
        self._lock = threading.RLock()
        self._stamper = Stamper(self._history)

    @property
    def conversation_id(self) -> str:
        return self._chat().conversation_id

    def serve(self, agent: ChatAgent) -> None:
        """Start afresh for an agent that was just built, with its token limit and its model."""
        with self._lock:
            self._limits.follow(agent)
            self._prompter.continuity.start_afresh()

    def fork(self, agent: ChatAgent, with_memory: bool = False) -> "SynapAgentMemory":
        """Return a memory for another agent: the same user and settings, and an empty history."""
        memory = type(self)(self.long_term.backend, agent_id=agent.agent_id, **self._settings)
        memory._limits.follow(agent)
        memory._prompter.inherit(self._prompter, with_memory=with_memory)
        memory._ancestors = [*self._ancestors, self._prompter.continuity]
        return memory

    def write_records(self, records: list[MemoryRecord]) -> None:
        """Add to the working history, and record what is new in it.

        Raises:
            SynapIntegrationError: Only under `on_error="raise"`. The history has the records.
        """
        with self._lock:
            new = []
            for record in records:
                if meaning.STAMP not in record.extra_info:
                    record = self._stamper.stamped(record, self._prompter.asked)
                    new.append(record)
                    if self._stamper.after_summary:
                        self._prompter.summarized()
                if isinstance(record.message.content, SystemMessage):
                    self._prompter.source = record.message.content
                if record.role_at_backend == OpenAIBackendRole.SYSTEM:
                    self._system = record.message
                self._stamper.answering = False
                super().write_records([record])
            for record in new:
                self._record(record)

    def retrieve(self) -> list[ContextRecord]:
        """Return CAMEL's own records. They get saved and cloned, so they hold no recall."""
        with self._lock:
            kept = [*self._history.system, *window(self._history.items, self.window_size)]
            ids = {item.id for item in kept}
            return [each for each in super().retrieve() if str(each.memory_record.uuid) in ids]

    def get_context(self) -> tuple[list[OpenAIMessage], int]:
        with self._lock:
            self._look_up()
            prompt = self._prompter.prompt()
            self._stamper.answering = True
            messages = cast(list[OpenAIMessage], messages_of(prompt))
            return messages, self._limits.count(prompt) if prompt else 0

    async def aprepare(self) -> None:
        """Ask memory now, off the event loop, so that the next `get_context` does not wait."""
        if self._prompter.due():
            await threaded(self._look_up)()

    def clear(self) -> None:
        """Empty the working history. Long-term memory stays; `long_term.erase()` deletes that."""
        with self._lock:
            self._prompter.before_clear()
            super().clear()
            self._stamper.answering = self._stamper.after_summary = False

    def pop_records(self, count: int) -> list[MemoryRecord]:
        return self._removed(super().pop_records(count))

    def remove_records_by_indices(self, indices: list[int]) -> list[MemoryRecord]:
        return self._removed(super().remove_records_by_indices(indices))

    def _removed(self, records: list[MemoryRecord]) -> list[MemoryRecord]:
        """The turns stay stored, and must not return to the history from there."""
        turns = filter(None, map(meaning.turn_of, records))
        self._prompter.continuity.hide(as_stored(self.long_term, turn.text) for turn in turns)
        return records

    def _chat(self, agent_id: str | None = None) -> Chat:
        name = self._settings["conversation_id"]
        if name in (None, ""):
            name = f"camel-{agent_id or self.agent_id}"
        return Chat(self.long_term, name, self._settings["budget"], self._metadata)

    def _look_up(self) -> None:
        # Guarded whatever `on_error` is: CAMEL takes a RuntimeError here for a token overflow.
        with self._lock, guard("Recall"):
            if turn := self._prompter.due():
                self._prompter.look_up(self._chat(), turn)

    def _record(self, record: MemoryRecord) -> None:
        # What another agent said, loaded or shared, belongs to that agent's conversation.
        chat = self._chat(record.agent_id if self._limits.agent else None)
        if getattr(self.long_term.backend, "streams", False):
            with guard("Reporting to the live stream"):
                self._reporter.record(meaning.events_of(record), chat.conversation_id)
        turn = meaning.turn_of(record)
        if turn and turn.id == str(record.uuid):
            relayed = self._settings["relayed"]
            if turn.role == "user":
                if relayed is None:
                    relayed = is_relayed(record.message, self._system)
                turn = replace(turn, relayed=relayed)
            for ancestor in self._ancestors:
                ancestor.hide([as_stored(self.long_term, turn.text)])
            with raising("write_records", self.long_term, conversation_id=chat.conversation_id):
                chat.record([turn])

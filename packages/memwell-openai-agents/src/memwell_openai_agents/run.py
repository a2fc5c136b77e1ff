"""One run: recall before each model call, and recording at the end."""

import copy
import inspect
import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing
from typing import Any

from agents import (
    ItemHelpers,
    RunConfig,
    RunItem,
    RunResultStreaming,
    RunState,
    StreamEvent,
    TResponseInputItem,
)
from agents.result import RunResultBase
from agents.run import CallModelData, ModelInputData

from integrations_common import Turn
from integrations_common.adapter import (
    TOOL_TURN,
    Adapter,
    Chat,
    guard,
    joined,
    latest_exchange,
    led_by,
    threaded,
    turn_of,
    unanswered,
)

Input = str | list[TResponseInputItem] | RunState[Any]

_HISTORY_OPTIONS = ("conversation_id", "previous_response_id", "auto_previous_response_id")


class Run:
    """`options` are the caller's arguments for `Runner`, with recall added to the run's config."""

    def __init__(self, adapter: Adapter, input: Input, options: dict[str, Any]) -> None:
        given = options.get("run_config") or {}
        config = RunConfig(**given) if isinstance(given, dict) else copy.copy(given)
        self._own_filter = config.call_model_input_filter
        config.call_model_input_filter = self._filter
        self.options: dict[str, Any] = {**options, "run_config": config}
        self._adapter = adapter
        self._id = secrets.token_hex(16)
        session = options.get("session")
        self._conversation = getattr(session, "session_id", None) or options.get("conversation_id")
        # A session that compacts does so from the provider's copy of the history.
        self._provider_holds_history = hasattr(session, "run_compaction") or any(
            map(options.get, _HISTORY_OPTIONS)
        )
        self._has_session = session is not None
        # Such a callback may trim the history, which then shows no edit.
        self._rewinds = config.session_input_callback is None
        self._recorded = 0
        self._given: list[Turn] = []
        self._chats: dict[object, Chat] = {}
        with guard("Reading the run's input"):
            if isinstance(input, RunState):
                self._resume(input)
            else:
                self._given = _turns(ItemHelpers.input_to_new_input_list(input))
        self._conversation = self._conversation or config.group_id

    def record(self, result: RunResultBase) -> None:
        chat = self._adapter.chat(result.context_wrapper.context, self._conversation)
        with chat.guard("Recording"):
            items = _spoken(result.new_items)[self._recorded :]
            said = _turns(item.to_input_item() for item in items)
            chat.record([*unanswered(self._given), *said], self._id)

    arecord = threaded(record)

    def record_after_stream(self, result: RunResultStreaming) -> None:
        events: Any = result.stream_events

        async def stream_events() -> AsyncIterator[StreamEvent]:
            try:
                async with aclosing(events()) as stream:
                    async for event in stream:
                        yield event
            except GeneratorExit:  # the reader left early, and the SDK let the run end
                if result.final_output is not None:
                    await self.arecord(result)
                raise
            await self.arecord(result)

        result.stream_events = stream_events  # type: ignore[method-assign]

    def _resume(self, paused: RunState[Any]) -> None:
        """Read what the paused run knew. `RunState` has no public view of it."""
        held, self._provider_holds_history = self._provider_holds_history, True  # if unreadable
        # The result will start with the items from before the pause, which were recorded then.
        self._recorded = len(_spoken(paused._session_items))
        self._conversation = self._conversation or paused._conversation_id
        self._provider_holds_history = held or any(
            getattr(paused, f"_{name}") for name in _HISTORY_OPTIONS
        )

    async def _filter(self, data: CallModelData[Any]) -> ModelInputData:
        whole = list(data.model_data.input)
        filtered = self._own_filter(data) if self._own_filter else data.model_data
        sent = await filtered if inspect.isawaitable(filtered) else filtered
        # An agent that runs as a tool inherits this filter, and has a question of its own.
        chat = self._adapter.chat(data.context, self._conversation)
        first_call = not self._chats
        chat = self._chats.setdefault((id(data.agent), chat.key), chat)
        with chat.guard("Recall"):
            seen = _turns(sent.input)
            # A history that was trimmed or summarized shows no edit.
            rewinds = (
                first_call and self._rewinds and sent.input == whole and not _has_summary(whole)
            )
            # Where the provider keeps the history, a call after a tool is sent the result alone.
            asking = seen if any(turn.role == "user" for turn in seen) else self._given
            persona, recalled = await chat.arecall_parts(asking, rewinds=rewinds)
            items = sent.input
            if recalled and self._may_join_message(_turns(whole)) and asking is seen:
                items, recalled = _led_by(recalled, items), ""
            instructions = joined(sent.instructions, persona, recalled)
            return ModelInputData(items, instructions or sent.instructions)
        return sent

    def _may_join_message(self, history: list[Turn]) -> bool:
        """Say whether the user's message is sure to be sent afresh next time.

        A provider that holds the history keeps what was added to a message, but no instructions.
        It may hold that of an agent that runs as a tool, and a later run may continue a first one.
        """
        exchange = latest_exchange(history)
        own_question = not self._given or self._given[-1] in exchange
        has_history = self._has_session or len(exchange) < len(history)
        return own_question and has_history and not self._provider_holds_history


def _led_by(block: str, items: list[Any]) -> list[Any]:
    """Return a copy with `block` in front of the user's latest message."""
    place = max(n for n, item in enumerate(items) if item.get("role") == "user")
    led = {**items[place], "content": led_by(block, items[place]["content"], "input_text")}
    return [*items[:place], led, *items[place + 1 :]]


def _has_summary(items: list[Any]) -> bool:
    """Say whether something that nobody said stands right before the newest message."""
    before = items[-2] if len(items) > 1 else {}
    return before.get("role") in ("system", "developer") or before.get("type") == "compaction"


def _spoken(items: Iterable[RunItem]) -> list[RunItem]:
    return [item for item in items if item.type in ("input_item", "message_output_item")]


def _turns(items: Iterable[Any]) -> list[Turn]:
    turns = []
    for item in items:
        if (role := item.get("role")) in ("user", "assistant"):
            turns.append(turn_of(role, item.get("content")))
        elif role is None:
            turns.append(TOOL_TURN)
    return turns

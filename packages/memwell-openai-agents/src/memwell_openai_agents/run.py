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
from integrations_common.adapter import TOOL_TURN, Adapter, Chat, threaded, turn_of, unanswered

Input = str | list[TResponseInputItem] | RunState[Any]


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
        paused = input if isinstance(input, RunState) else None
        self._conversation = (
            getattr(options.get("session"), "session_id", None)
            or options.get("conversation_id")
            or (paused and paused._conversation_id)
            or config.group_id
        )
        # A resumed run's result starts with the items from before the pause, which were recorded
        # then, with its question. `RunState` has no public view of them short of serializing it.
        self._recorded = len(_spoken(paused._session_items)) if paused else 0
        items = [] if isinstance(input, RunState) else ItemHelpers.input_to_new_input_list(input)
        self._given = _turns(items)
        self._chats: dict[object, Chat] = {}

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

    async def _filter(self, data: CallModelData[Any]) -> ModelInputData:
        filtered = self._own_filter(data) if self._own_filter else data.model_data
        sent = await filtered if inspect.isawaitable(filtered) else filtered
        # An agent that runs as a tool inherits this filter, and has a question of its own.
        chat = self._adapter.chat(data.context, self._conversation)
        chat = self._chats.setdefault((id(data.agent), chat.memory.scope), chat)
        # Where the provider keeps the history, a call after a tool is sent the result alone.
        seen = _turns(sent.input)
        block = await chat.arecall(seen if any(t.role == "user" for t in seen) else self._given)
        # Such a provider would also keep an added item, but keeps no instructions.
        instructions = "\n\n".join(filter(None, [sent.instructions, block]))
        return ModelInputData(sent.input, instructions) if block else sent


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

"""Long-term memory as a capability."""

import copy
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self, Unpack

from pydantic_ai import AgentRunResult, FunctionToolset, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import Model, ModelRequestContext

from integrations_common import Backend, Turn
from integrations_common.adapter import Adapter, Chat, Options, calling_tool, unanswered
from integrations_common.tools import SEARCH_DESCRIPTION, STORE_DESCRIPTION, WITHHOLD_DESCRIPTION
from memwell_pydantic_ai.messages import new_turns, turns_of
from memwell_pydantic_ai.prompt import PreparedModel, Request, showing

_FIX = 'Pass deps={"user_id": ...} to run(), or give LongTermMemory a fixed user_id.'


class LongTermMemory(AbstractCapability[Any]):
    """Shows the model what is known about the run's user, and records what they say to each other.

    The user is the `user_id` of the run's `deps` or of the run itself.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        tools: Also give the model tools to search, store and withhold memories.
        options: Those of `integrations_common.adapter.Adapter`.
    """

    _chat: Chat
    """Only the copy that `for_run` makes has one."""

    def __init__(
        self,
        backend: str | Backend | None = None,
        *,
        tools: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self._adapter = Adapter(backend, _FIX, **options)
        # The run's question, which a history processor may drop before the run ends.
        self._asked: list[Turn] | None = None
        self._given_end: list[Turn] = []
        self._toolset = self._tools() if tools else None

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._toolset

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # so that it sees the final request

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        run = copy.copy(self)
        run._chat = self._chat_of(ctx)
        with run._chat.guard("Reading the history"):
            run._given_end = turns_of(ctx.messages[-2:], ctx.prompt)
        return run

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        with self._chat.guard("Recall"):
            given = request_context
            request = Request(given.messages, given.model_settings, given.model_request_parameters)
            messages, _, parameters = await self._recall(ctx, given.model, request)
            return replace(given, messages=messages, model_request_parameters=parameters)
        return request_context

    if not hasattr(AbstractCapability, "prepare_model_request"):
        # In these older releases, what the other hooks change can end up in the message history.
        async def before_model_request(
            self, ctx: RunContext[Any], request_context: ModelRequestContext
        ) -> ModelRequestContext:
            model = request_context.model
            prepared = PreparedModel(model, partial(self._recall, ctx, model))
            return replace(request_context, model=prepared)

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, args: Any, handler: Callable[[Any], Awaitable[Any]], **_: Any
    ) -> Any:
        with calling_tool():
            return await handler(args)

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        with self._chat.guard("Recording"):
            turns = new_turns(result, ctx.prompt)
            await self._chat.arecord([*(t for t in self._asked or () if t not in turns), *turns])
        return result

    async def _recall(self, ctx: RunContext[Any], model: Model, request: Request) -> Request:
        with self._chat.guard("Recall"):
            seen = turns_of(request.messages, ctx.prompt)
            if self._asked is None:
                self._asked = list(unanswered(seen)[-1:])
            seen += [turn for turn in self._asked if turn not in seen]
            # Only the caller's own history shows an edit. A history processor merely trims it.
            untrimmed = all(turn in seen for turn in self._given_end)
            parts = await self._chat.arecall_parts(seen, rewinds=untrimmed)
            return showing(request, parts, model, ctx.prompt)
        return request

    def _chat_of(self, ctx: RunContext[Any]) -> Chat:
        named = getattr(ctx, "user_id", None)  # newer releases have run(user_id=...)
        also = None if named is None else {"user_id": named}
        return self._adapter.chat(ctx.deps, ctx.conversation_id, also)

    def _tools(self) -> FunctionToolset[Any]:
        toolset = FunctionToolset[Any](id="memwell")

        # Pydantic AI's own notebook capability has taken the name `search_memory`.
        @toolset.tool(description=SEARCH_DESCRIPTION)
        async def search_long_term_memory(ctx: RunContext[Any], query: str) -> str:
            return await self._chat_of(ctx).asearch(query)

        @toolset.tool(description=STORE_DESCRIPTION)
        async def store_long_term_memory(ctx: RunContext[Any], content: str) -> str:
            return await self._chat_of(ctx).astore(content)

        async def withhold_long_term_memory(ctx: RunContext[Any], content: str) -> str:
            return await self._chat_of(ctx).awithhold(content)

        if self._adapter.can_withhold:
            toolset.tool(description=WITHHOLD_DESCRIPTION)(withhold_long_term_memory)
        return toolset

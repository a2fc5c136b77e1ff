"""Long-term memory as a capability."""

import copy
from dataclasses import replace
from typing import Any, Self, Unpack

from pydantic_ai import AgentRunResult, FunctionToolset, ModelResponse, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapModelRequestHandler
from pydantic_ai.models import ModelRequestContext

from integrations_common import Backend, Turn
from integrations_common.adapter import Adapter, Chat, Options, unanswered
from integrations_common.tools import SEARCH_DESCRIPTION, STORE_DESCRIPTION
from memwell_pydantic_ai.messages import new_turns, turns_of, with_block

_FIX = 'Pass deps={"user_id": ...} to run(), or give LongTermMemory a fixed user_id.'


class LongTermMemory(AbstractCapability[Any]):
    """Shows the model what is known about the run's user, and records what they say to each other.

    The user is the `user_id` of the run's `deps` or of the run itself.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        tools: Also give the model `search_long_term_memory` and `store_long_term_memory`.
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
        self._step: int | None = None
        # The run's question, which a history processor may drop before the run ends.
        self._asked: list[Turn] = []
        self._toolset = self._tools() if tools else None

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._toolset

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # so that no history processor saves recall

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        run = copy.copy(self)
        run._chat = self._chat_of(ctx)
        return run

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return await self._recall(ctx, request_context)

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        return await handler(await self._recall(ctx, request_context))

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        with self._chat.guard("Recording"):
            turns = new_turns(result, ctx.prompt)
            await self._chat.arecord([*(t for t in self._asked if t not in turns), *turns])
        return result

    async def _recall(
        self, ctx: RunContext[Any], request: ModelRequestContext
    ) -> ModelRequestContext:
        # What the earlier of the two hooks changes can end up in the history, and which one is
        # earlier depends on the release. So recall goes in at a step's second call.
        if self._step != ctx.run_step:
            self._step = ctx.run_step
            return request
        with self._chat.guard("Recall"):
            seen = turns_of(request.messages, ctx.prompt)
            if ctx.run_step == 1:
                self._asked = list(unanswered(seen)[-1:])
            if block := await self._chat.arecall(
                [*seen, *(turn for turn in self._asked if turn not in seen)]
            ):
                return replace(request, messages=with_block(request.messages, block, ctx.prompt))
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

        return toolset

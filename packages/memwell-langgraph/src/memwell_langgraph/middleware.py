"""Long-term memory for `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langgraph.runtime import Runtime

from integrations_common import Backend
from integrations_common.adapter import Options, Parts, calling_tool, joined
from memwell_langgraph.graph import GraphMemory
from memwell_langgraph.messages import showing

T = TypeVar("T")


class MemoryMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Shows the model what is known about the run's user, and records what they say to each other.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        tools: Also give the model tools to search, store and withhold memories.
        options: As for `GraphMemory`.
    """

    def __init__(
        self,
        backend: str | Backend | None = None,
        *,
        tools: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self._memory = GraphMemory(backend, **options)
        self.tools = self._memory.tools if tools else []

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        response = handler(_showing(request, self._memory.recall_parts(request.messages)))
        if _goes_on(response):
            self._memory.record_so_far(request.state)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        parts = await self._memory.arecall_parts(request.messages)
        response = await handler(_showing(request, parts))
        if _goes_on(response):
            await self._memory.arecord_so_far(request.state)
        return response

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], T]) -> T:
        with calling_tool():
            return handler(request)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[T]]) -> T:
        with calling_tool():
            return await handler(request)

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        self._memory.record(state)

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await self._memory.arecord(state)


def _showing(request: ModelRequest[Any], parts: Parts) -> ModelRequest[Any]:
    if _provider_holds_history(request):
        # It would keep what was added to any message, but it keeps no instructions.
        own = {**getattr(request.model, "model_kwargs", {}), **request.model_settings}
        text = joined(own.get("instructions"), *parts)
        settings = {**request.model_settings, "instructions": text}
        return request.override(model_settings=settings) if text else request
    prompt: list[Any] = showing([*filter(None, [request.system_message]), *request.messages], parts)
    system = prompt.pop(0) if len(prompt) > len(request.messages) else None
    return request.override(system_message=system, messages=prompt)


def _provider_holds_history(request: ModelRequest[Any]) -> bool:
    """Say whether the model continues a response that OpenAI has stored."""
    chained = getattr(request.model, "use_previous_response_id", False)
    return bool(chained or request.model_settings.get("previous_response_id"))


def _goes_on(response: ModelResponse) -> bool:
    """Say whether tools come next: a summary may then replace the user's words before the end."""
    return any(getattr(message, "tool_calls", None) for message in response.result)

"""Long-term memory for `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import BaseMessage
from langgraph.runtime import Runtime

from integrations_common import Backend
from integrations_common.adapter import Options
from memwell_langgraph.graph import GraphMemory


class MemoryMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Shows the model what is known about the run's user, and records what they say to each other.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        tools: Also give the model `search_memory` and `store_memory`.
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
        response = handler(_showing(request, self._memory.recall(_prompt(request))))
        if _goes_on(response):
            self._memory.record_so_far(request.state)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        response = await handler(_showing(request, await self._memory.arecall(_prompt(request))))
        if _goes_on(response):
            await self._memory.arecord_so_far(request.state)
        return response

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        self._memory.record(state)

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await self._memory.arecord(state)


def _prompt(request: ModelRequest[Any]) -> list[BaseMessage]:
    return [*filter(None, [request.system_message]), *request.messages]


def _showing(request: ModelRequest[Any], prompt: list[Any]) -> ModelRequest[Any]:
    system = prompt.pop(0) if len(prompt) > len(request.messages) else None
    return request.override(system_message=system, messages=prompt)


def _goes_on(response: ModelResponse) -> bool:
    """Say whether tools come next: a summary may then replace the user's words before the end."""
    return any(getattr(message, "tool_calls", None) for message in response.result)

"""`Runner`, with long-term memory."""

from typing import Any, Unpack

from agents import (
    Agent,
    RunContextWrapper,
    Runner,
    RunResult,
    RunResultStreaming,
    Tool,
    function_tool,
)

from integrations_common import Backend
from integrations_common.adapter import Adapter, Options
from integrations_common.tools import SEARCH_DESCRIPTION, STORE_DESCRIPTION, WITHHOLD_DESCRIPTION
from memwell_openai_agents.run import Input, Run

_FIX = 'Pass context={"user_id": ...} to run(), or give MemoryRunner a fixed user_id.'


class MemoryRunner:
    """Takes the place of `agents.Runner`: its three calls have the same arguments and results.

    It wraps the run because the SDK's end hooks come before its output guardrails, and a blocked
    answer must not be remembered. The user is the `user_id` of the run's `context`. `backend` and
    `options` are those of `integrations_common.adapter.Adapter`.

    Attributes:
        tools: `search_memory`, `store_memory` and, where the backend can, `withhold_memory`.
            They act for the run's user.
    """

    def __init__(self, backend: str | Backend | None = None, **options: Unpack[Options]) -> None:
        self._adapter = adapter = Adapter(backend, _FIX, **options)

        @function_tool(description_override=SEARCH_DESCRIPTION)
        async def search_memory(run: RunContextWrapper[Any], query: str) -> str:
            return await adapter.chat(run.context).asearch(query)

        @function_tool(description_override=STORE_DESCRIPTION)
        async def store_memory(run: RunContextWrapper[Any], content: str) -> str:
            return await adapter.chat(run.context).astore(content)

        @function_tool(description_override=WITHHOLD_DESCRIPTION)
        async def withhold_memory(run: RunContextWrapper[Any], content: str) -> str:
            return await adapter.chat(run.context).awithhold(content)

        self.tools: list[Tool] = [search_memory, store_memory]
        if adapter.can_withhold:
            self.tools.append(withhold_memory)

    async def run(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        run = Run(self._adapter, input, options)
        result = await Runner.run(starting_agent, input, **run.options)
        await run.arecord(result)
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        run = Run(self._adapter, input, options)
        result = Runner.run_sync(starting_agent, input, **run.options)
        run.record(result)
        return result

    def run_streamed(
        self, starting_agent: Agent[Any], input: Input, **options: Any
    ) -> RunResultStreaming:
        """The exchange is recorded as `stream_events()` ends."""
        run = Run(self._adapter, input, options)
        result = Runner.run_streamed(starting_agent, input, **run.options)
        run.record_after_stream(result)
        return result

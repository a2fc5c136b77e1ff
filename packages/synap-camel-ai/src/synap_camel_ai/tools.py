"""The model's own way into memory."""

import functools
from typing import Any

from camel.toolkits import FunctionTool

from integrations_common import tools
from integrations_common.adapter import Id
from synap_camel_ai.connection import Source, backend_of, chat_of, raising


def create_synap_tools(
    sdk: Source = None,
    user_id: Id | None = None,
    *,
    customer_id: Id | None = None,
    withhold: bool = False,
    backend: Source = None,
    **options: Any,
) -> list[FunctionTool]:
    """Return the tools `search_memory` and `store_memory` for one user.

    With `withhold`, a third tool, `withhold_memory`, lets the model honour "forget that".
    A failed search says that memory is unavailable; a failed store or withhold raises
    `SynapIntegrationError`. `options` are as for `SynapAgentMemory`, such as `namespace`.

    Raises:
        Unsupported: `withhold` was asked for, and the backend has no such call.
    """
    chat = chat_of(backend_of(sdk, backend), user_id, customer_id, **options)
    memory = chat.memory
    if withhold and not memory.backend.supports("withhold"):
        raise memory.backend.cannot("withhold a memory")
    search, store = tools.memory_tools(memory)

    @functools.wraps(search)
    def search_memory(query: str) -> str:
        return chat.search(query)

    @functools.wraps(store)
    def store_memory(content: str) -> str:
        with raising("store_memory", memory):
            return tools.store(memory, content, chat.metadata)

    @functools.wraps(tools.withhold_tool(memory))
    def withhold_memory(content: str) -> str:
        with raising("withhold_memory", memory):
            return tools.withhold(memory, content)

    offered = [FunctionTool(search_memory), FunctionTool(store_memory)]
    return [*offered, FunctionTool(withhold_memory)] if withhold else offered

"""The model's own way into memory."""

import functools
from typing import Any

from camel.toolkits import FunctionTool

from integrations_common.adapter import Chat, Id
from integrations_common.tools import memory_tools
from synap_camel_ai.connection import Source, backend_of, memory_of, raising


def create_synap_tools(
    sdk: Source = None,
    user_id: Id | None = None,
    *,
    customer_id: Id | None = None,
    backend: Source = None,
    **options: Any,
) -> list[FunctionTool]:
    """Return the tools `search_memory` and `store_memory` for one user.

    A failed search says that memory is unavailable; a failed store raises
    `SynapIntegrationError`. `options` are `Memory`'s, such as `recall_timeout`.
    """
    memory = memory_of(backend_of(sdk, backend), user_id, customer_id, **options)
    search, store = memory_tools(memory)

    @functools.wraps(search)
    def search_memory(query: str) -> str:
        return Chat(memory).search(query)

    @functools.wraps(store)
    def store_memory(content: str) -> str:
        with raising("store_memory", memory):
            return store(content)

    return [FunctionTool(search_memory), FunctionTool(store_memory)]

"""The search and store tools, as plain functions that any framework can wrap.

The model chooses the text, and never whose memory it touches.
"""

from collections.abc import Callable

from integrations_common._runtime import faults
from integrations_common.contract.defaults import CONTEXT_TOKENS
from integrations_common.contract.errors import BackendError
from integrations_common.contract.types import Recollection
from integrations_common.memory import Memory
from integrations_common.prompt.compose import compose

SEARCH_DESCRIPTION = "Search long-term memory for what the user said in earlier conversations."
STORE_DESCRIPTION = "Store a lasting fact about the user in long-term memory."
NOTHING_FOUND = "No relevant memories found."
UNAVAILABLE = "Memory is unavailable right now, so this says nothing about what is stored."


def search(memory: Memory, query: str, limit: int = 5) -> str:
    """Return a prompt block, or a sentence that tells finding nothing from an outage."""
    try:
        hits = memory.search(query, limit)
    except BackendError as error:
        faults.report("The search_memory tool failed", error)
        return UNAVAILABLE
    return compose(Recollection(hits=tuple(hits)), query, CONTEXT_TOKENS) or NOTHING_FOUND


def store(memory: Memory, content: str) -> str:
    """Store a fact, and raise if it was not stored."""
    return f"Memory stored (id: {memory.remember(content).id})"


def memory_tools(memory: Memory) -> tuple[Callable[[str], str], Callable[[str], str]]:
    """Return `search_memory` and `store_memory` for one user, documented for a model."""

    def search_memory(query: str) -> str:
        return search(memory, query)

    def store_memory(content: str) -> str:
        return store(memory, content)

    search_memory.__doc__ = f"{SEARCH_DESCRIPTION}\n\nArgs:\n    query: What to look for."
    store_memory.__doc__ = f"{STORE_DESCRIPTION}\n\nArgs:\n    content: The fact, as a sentence."
    return search_memory, store_memory

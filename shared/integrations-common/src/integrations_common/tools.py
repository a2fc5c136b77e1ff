"""The search, store and withhold tools, as plain functions that any framework can wrap.

The model chooses the text, and never whose memory it touches.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from integrations_common._runtime import faults
from integrations_common.contract.defaults import CONTEXT_TOKENS
from integrations_common.contract.errors import BackendError
from integrations_common.contract.types import Fact, Hit, Recollection
from integrations_common.memory import Memory
from integrations_common.prompt.compose import compose

SEARCH_DESCRIPTION = "Search long-term memory for what the user said in earlier conversations."
STORE_DESCRIPTION = "Store a lasting fact about the user in long-term memory."
WITHHOLD_DESCRIPTION = (
    "Keep one memory out of all later conversations, when the user asks you to forget it. "
    "Give the memory's exact words, as they were shown to you."
)
NOTHING_FOUND = "No relevant memories found."
UNAVAILABLE = "Memory is unavailable right now, so this says nothing about what is stored."

_LINE_LABEL = r"\A\s*(?:- )?\[\d{4}-\d\d-\d\d\] [^:]*: "
_SHORTEST_PIECE = 8  # characters; a shorter quotation must be a whole memory


def search(memory: Memory, query: str, limit: int = 5) -> str:
    """Return a prompt block, or a sentence that tells finding nothing from an outage."""
    try:
        hits = memory.search(query, limit)
    except BackendError as error:
        faults.report("The search_memory tool failed", error)
        return UNAVAILABLE
    return compose(Recollection(hits=tuple(hits)), query, CONTEXT_TOKENS) or NOTHING_FOUND


def store(memory: Memory, content: str, metadata: Mapping[str, Any] | None = None) -> str:
    """Store a fact as the assistant's note, never as the user's words. Raise if that fails."""
    fact = memory.remember(content, source="assistant", metadata=metadata)
    return f"Memory stored (id: {fact.id})"


def withhold(memory: Memory, content: str) -> str:
    """Withhold the memory that `content` quotes, and raise if that fails. Nothing is deleted.

    The block shows no ids, so the model names a memory by its words. If they fit none, or several
    that differ, nothing is withheld and the model is shown the nearest to choose from.
    """
    quoted = re.sub(_LINE_LABEL, "", content).replace("&lt;", "<")
    hits = [hit for hit in memory.search(quoted, 10) if hit.shared is None]
    # Facts come first: withholding one leaves the other sentences of its turn.
    named = _quoted_by(quoted, memory.facts(include_superseded=True)) or _quoted_by(quoted, hits)
    if len({_spelling(each.text) for each in named}) == 1:
        for each in named:
            memory.withhold(each.id)
        return "Memory withheld. Later conversations will not be shown it."
    nearest = compose(Recollection(hits=tuple(hits[:5])), quoted, CONTEXT_TOKENS)
    if not nearest:
        return f"Nothing was withheld. {NOTHING_FOUND}"
    return f"Nothing was withheld. Call again with the exact words of one of these:\n{nearest}"


def _quoted_by(quoted: str, memories: Sequence[Fact | Hit]) -> list[Fact | Hit]:
    """Return the memories that have just these words or, if none does, those that hold them."""
    words = _spelling(quoted)
    whole = [memory for memory in memories if words and _spelling(memory.text) == words]
    if whole or len(words) < _SHORTEST_PIECE:
        return whole
    return [memory for memory in memories if words in _spelling(memory.text)]


def _spelling(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def memory_tools(memory: Memory) -> tuple[Callable[[str], str], Callable[[str], str]]:
    """Return `search_memory` and `store_memory` for one user, documented for a model.

    The Synap spec fixes these two. `withhold_tool` gives the third.
    """

    def search_memory(query: str) -> str:
        return search(memory, query)

    def store_memory(content: str) -> str:
        return store(memory, content)

    search_memory.__doc__ = f"{SEARCH_DESCRIPTION}\n\nArgs:\n    query: What to look for."
    store_memory.__doc__ = f"{STORE_DESCRIPTION}\n\nArgs:\n    content: The fact, as a sentence."
    return search_memory, store_memory


def withhold_tool(memory: Memory) -> Callable[[str], str]:
    """Return `withhold_memory` for one user, documented for a model."""

    def withhold_memory(content: str) -> str:
        return withhold(memory, content)

    withhold_memory.__doc__ = f"{WITHHOLD_DESCRIPTION}\n\nArgs:\n    content: The memory's words."
    return withhold_memory

"""Telling a memory which agent it was given to.

CAMEL tells a memory only the agent's id, and has no hook. The memory also needs the agent's token
limit, its summarizer's threshold and its model, so `ChatAgent`'s constructor is wrapped.
"""

from functools import wraps
from typing import Any

from camel.agents import ChatAgent

from synap_camel_ai.memory import SynapAgentMemory


def watch_construction() -> None:
    """Hand each new agent to its `SynapAgentMemory`. Agents with another memory are not touched."""
    build = ChatAgent.__init__

    @wraps(build)
    def __init__(self: ChatAgent, *args: Any, **kwargs: Any) -> None:
        build(self, *args, **kwargs)
        if isinstance(self.memory, SynapAgentMemory):
            self.memory.serve(self)

    ChatAgent.__init__ = __init__  # type: ignore[method-assign]

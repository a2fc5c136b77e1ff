"""Long-term memory for LangChain agents and LangGraph graphs."""

from memwell_langgraph.graph import GraphMemory
from memwell_langgraph.middleware import MemoryMiddleware

__all__ = ["GraphMemory", "MemoryMiddleware"]

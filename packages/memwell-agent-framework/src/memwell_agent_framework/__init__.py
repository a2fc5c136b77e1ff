"""Long-term memory for Microsoft Agent Framework."""

from memwell_agent_framework.provider import MemoryProvider

__all__ = ["MemoryProvider"]

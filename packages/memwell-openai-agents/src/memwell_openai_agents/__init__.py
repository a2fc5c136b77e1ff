"""Long-term memory for the OpenAI Agents SDK."""

from memwell_openai_agents.runner import MemoryRunner

__all__ = ["MemoryRunner"]

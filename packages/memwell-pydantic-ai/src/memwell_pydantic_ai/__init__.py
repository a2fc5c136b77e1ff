"""Long-term memory for Pydantic AI agents."""

from memwell_pydantic_ai.capability import LongTermMemory

__all__ = ["LongTermMemory"]

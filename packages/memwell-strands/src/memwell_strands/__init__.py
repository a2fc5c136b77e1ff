"""Long-term memory for Strands agents."""

from memwell_strands.plugin import LongTermMemory

__all__ = ["LongTermMemory"]

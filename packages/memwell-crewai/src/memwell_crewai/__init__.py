"""Long-term memory for CrewAI crews and agents."""

from memwell_crewai.copies import keep_memory_in_copies
from memwell_crewai.memory import LongTermMemory

keep_memory_in_copies()

__all__ = ["LongTermMemory"]

"""Long-term memory for CrewAI crews and agents."""

from memwell_crewai.memory import LongTermMemory

__all__ = ["LongTermMemory"]

"""Long-term memory for Google ADK agents."""

from memwell_google_adk.plugin import LongTermMemory

__all__ = ["LongTermMemory"]

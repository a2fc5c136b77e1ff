"""Long-term memory for LlamaIndex agents and chat engines."""

from memwell_llama_index.memory import LongTermMemory

__all__ = ["LongTermMemory"]

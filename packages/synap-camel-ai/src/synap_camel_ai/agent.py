"""A `ChatAgent` that passes its memory on to clones, and recalls off the event loop."""

from camel.agents import ChatAgent
from camel.messages import OpenAIMessage

from synap_camel_ai.memory import SynapAgentMemory


class SynapChatAgent(ChatAgent):
    """Its clones keep long-term memory, and its `astep` leaves the event loop free during recall.

    Workforce runs every task on a clone, and a plain `ChatAgent` gives its clones plain memory.
    """

    def clone(self, with_memory: bool = False) -> ChatAgent:
        clone = super().clone(with_memory)
        if isinstance(self.memory, SynapAgentMemory):
            memory = self.memory.fork(clone, with_memory)
            memory.write_records([each.memory_record for each in clone.memory.retrieve()])
            # CAMEL names the clone's class itself, and its setter would repeat the system message.
            clone.__class__ = SynapChatAgent
            clone._memory = memory
        return clone

    async def _get_context_with_summarization_async(self) -> tuple[list[OpenAIMessage], int]:
        if isinstance(self.memory, SynapAgentMemory):
            await self.memory.aprepare()
        return await super()._get_context_with_summarization_async()

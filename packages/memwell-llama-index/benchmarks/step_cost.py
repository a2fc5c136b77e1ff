"""What `LongTermMemory` adds to a step of a chat engine with LlamaIndex's own history."""

from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.llms import ChatMessage, ChatResponse, MockLLM
from llama_index.core.memory import Memory

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_llama_index import LongTermMemory


class Instant(MockLLM):
    async def achat(self, messages, **_):
        return ChatResponse(message=ChatMessage(ANSWER, role="assistant"))


def build(url):
    engines = {}

    async def ask(user, conversation, text):
        if conversation not in engines:
            history = Memory.from_defaults(conversation)
            memory = LongTermMemory(url, user_id=user, history=history) if url else history
            engines[conversation] = SimpleChatEngine.from_defaults(llm=Instant(), memory=memory)
        await engines[conversation].achat(text)

    return ask


if __name__ == "__main__":
    print_costs({"LlamaIndex, achat": build})

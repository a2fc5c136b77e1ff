from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.llms.openai import OpenAI

from memwell_llama_index import LongTermMemory


def say(user, text):
    memory = LongTermMemory(user_id=user, recall_timeout=60)
    SimpleChatEngine.from_defaults(llm=OpenAI("gpt-4o"), memory=memory).chat(text)

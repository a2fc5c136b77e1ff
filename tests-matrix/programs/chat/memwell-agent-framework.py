import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient

from memwell_agent_framework import MemoryProvider


def say(user, text):
    memory = MemoryProvider(user_id=user, recall_timeout=60)
    asyncio.run(Agent(OpenAIChatClient("gpt-4o"), context_providers=[memory]).run(text))

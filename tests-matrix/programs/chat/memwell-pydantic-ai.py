from pydantic_ai import Agent

from memwell_pydantic_ai import LongTermMemory


def say(user, text):
    agent = Agent("openai-chat:gpt-4o", capabilities=[LongTermMemory(recall_timeout=60)])
    agent.run_sync(text, deps={"user_id": user})

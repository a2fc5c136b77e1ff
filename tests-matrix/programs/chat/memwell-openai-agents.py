from agents import Agent

from memwell_openai_agents import MemoryRunner


def say(user, text):
    MemoryRunner(recall_timeout=60).run_sync(Agent("Assistant"), text, context={"user_id": user})

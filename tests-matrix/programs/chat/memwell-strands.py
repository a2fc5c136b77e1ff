from strands import Agent
from strands.models.openai import OpenAIModel

from memwell_strands import LongTermMemory


def say(user, text):
    memory = LongTermMemory(user_id=user, recall_timeout=60)
    Agent(OpenAIModel(model_id="gpt-4o"), plugins=[memory], callback_handler=None)(text)

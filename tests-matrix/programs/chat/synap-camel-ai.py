from camel.agents import ChatAgent
from camel.models import ModelFactory

from synap_camel_ai import SynapAgentMemory


def say(user, text):
    model = ModelFactory.create(model_platform="openai", model_type="gpt-4o")
    ChatAgent(model=model, memory=SynapAgentMemory(user_id=user, recall_timeout=60)).step(text)

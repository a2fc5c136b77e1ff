import asyncio
import uuid

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.labs.openai import OpenAILlm
from google.adk.runners import InMemoryRunner

from memwell_google_adk import LongTermMemory


def say(user, text):
    agent = Agent(name="assistant", model=OpenAILlm(model="gpt-4o"))
    app = App(name="shop", root_agent=agent, plugins=[LongTermMemory(recall_timeout=60)])
    names = {"user_id": user, "session_id": uuid.uuid4().hex}
    asyncio.run(InMemoryRunner(app=app).run_debug(text, **names, quiet=True))

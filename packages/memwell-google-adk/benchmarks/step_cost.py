"""What `LongTermMemory` adds to a step of an agent with an in-memory session."""

import logging

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

from integrations_common.testing.adapters.cost import ANSWER, print_costs
from memwell_google_adk import LongTermMemory


class Instant(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        yield LlmResponse(content=Content(role="model", parts=[Part(text=ANSWER)]))


def build(url):
    agent = Agent(name="assistant", model=Instant(model="instant"))
    plugins = [LongTermMemory(url)] if url else []
    runner = InMemoryRunner(app=App(name="shop", root_agent=agent, plugins=plugins))

    async def ask(user, conversation, text):
        await runner.run_debug(text, user_id=user, session_id=conversation, quiet=True)

    return ask


if __name__ == "__main__":
    logging.getLogger("google_adk").setLevel(logging.ERROR)  # it warns of each call's token count
    print_costs({"Google ADK, run": build})

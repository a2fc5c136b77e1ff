from typing import ClassVar

from crewai import Agent
from crewai.tools import tool
from scripted import scripted

from integrations_common.testing.adapters import WEATHER, AdapterConformance, Driver, Outcome
from memwell_crewai import LongTermMemory


@tool
def weather(city: str) -> str:
    """Give the forecast."""
    return WEATHER


class Kickoff(Driver):
    module = "memwell_crewai"
    lacks: ClassVar = {
        **dict.fromkeys(("stream", "astream"), "a stream only watches the same run's events"),
        **dict.fromkeys(("saved_history", "replay", "windows"), "a kickoff has no history"),
        "memory_tools": "CrewAI brings its own; test_crew.py calls them",
        "images": "a memory is handed text alone",
        "on_error": "CrewAI catches every error of a memory",
    }

    def run(self, step):
        agent, prompts = self.agent(step)
        return Outcome(agent.kickoff(step.text).raw, prompts)

    async def arun(self, step):
        agent, prompts = self.agent(step)
        return Outcome((await agent.kickoff_async(step.text)).raw, prompts)

    def agent(self, step):
        llm, prompts = scripted(*((call.name, call.arguments) for call in step.calls), step.answer)
        names = {"context": {"user_id": step.user}, "conversation_id": step.conversation}
        memory = LongTermMemory(self.url, **names, **self.options)
        role = {"role": "Concierge", "goal": "Help", "backstory": self.instructions}
        return Agent(**role, llm=llm, tools=[weather], memory=memory), prompts


class TestConformance(AdapterConformance):
    driver = Kickoff

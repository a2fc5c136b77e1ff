import asyncio
from typing import ClassVar

from dbgpt.agent.resource import tool
from scripted import Scripted, Words, answer, call

from dbgpt_native_memory import native_agent
from integrations_common import connect
from integrations_common.testing.adapters import WEATHER, AdapterConformance, Driver, Outcome, Step


@tool(description="The forecast.")
def weather(city: str) -> str:
    return WEATHER


class ReAct(Driver):
    module = "dbgpt_native_memory"
    lacks: ClassVar = {
        "run": "DB-GPT's agents are async.",
        "stream": "DB-GPT's agents are async.",
        "memory_tools": "Recall is automatic, and a model may not store facts for the user.",
        "images": "A ReAct message is text.",
        "turns": "Only facts cross conversations.",
        "replay": "DB-GPT never hands a finished turn over again.",
        "windows": "A call and its result are one step.",
    }

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self.agents = {}

    async def arun(self, step, **kwargs):
        name = f"{step.user}-{step.conversation}"  # DB-GPT's ids are unique across users
        if name not in self.agents:
            llm = Scripted()
            options = {"user_id": step.user, "backend": connect(self.url), **self.options}
            agent = await native_agent(
                name, llm, [weather], instructions=self.instructions, embeddings=Words(), **options
            )
            self.agents[name] = agent, llm
        agent, llm = self.agents[name]
        llm.seen = []
        llm.replies = [*(call(c.tool, **c.arguments) for c in step.calls), answer(step.answer)]
        result = await agent.ask(step.text, **kwargs)
        saved = await asyncio.to_thread(agent.memory.message_memory.get_by_conv_id, name)
        return Outcome(result, llm.prompts, str(saved))

    async def astream(self, step):
        events = []
        outcome = await self.arun(step, stream_callback=lambda kind, _: events.append(kind))
        assert "thinking_chunk" in events
        return outcome


class TestConformance(AdapterConformance):
    driver = ReAct

    def test_what_the_model_sees_is_not_recalled(self, new):
        # DB-GPT shows a question twice. Earlier facts stay in the block, since its window slides.
        (prompt,) = self.say(new(), Step("I am allergic to walnuts.")).prompts
        assert self.driver.markers[0] not in prompt

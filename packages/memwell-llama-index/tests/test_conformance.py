import asyncio
import base64
from typing import ClassVar

from llama_index.core.agent import FunctionAgent
from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock
from scripted import Scripted

from integrations_common.testing.adapters import IMAGE, WEATHER, ChatConformance, Driver, Outcome
from memwell_llama_index import LongTermMemory


def weather(city: str) -> str:
    """Give the forecast."""
    return WEATHER


class WithAgent(Driver):
    module = "memwell_llama_index"
    lacks: ClassVar = {
        **dict.fromkeys(("run", "stream"), "agents are async; test_memory.py has the chat engines"),
        "windows": "the wrapped history is cut to size, and not by the adapter",
        "system_prompt": "some agents drop a system message that their history holds",
        "edits": "messages have no ids, and a history is only ever replaced whole",
    }

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self.memories = {}

    async def arun(self, step, streaming=False):
        if (key := (step.user, step.conversation)) not in self.memories:
            names = {"context": {"user_id": step.user}, "session_id": step.conversation}
            self.memories[key] = LongTermMemory(self.url, **names, **self.options)
        memory, calls = self.memories[key], [(call.name, call.arguments) for call in step.calls]
        llm = Scripted(replies=[*([calls] if calls else []), step.answer])
        agent = FunctionAgent(
            llm=llm,
            tools=[weather, *memory.tools],
            system_prompt=self.instructions,
            streaming=streaming,
        )
        image = [ImageBlock(image=base64.b64decode(IMAGE))] * step.image
        message = ChatMessage(role="user", blocks=[TextBlock(text=step.text), *image])
        answer = str(await agent.run(message, memory=memory))
        parameters = {short: llm.shown[f"{short}_memory"] for short in ("search", "store")}
        return Outcome(answer, llm.prompts, str(await memory.aget_all()), parameters, llm.systems)

    async def astream(self, step):
        return await self.arun(step, streaming=True)

    def replay(self, step):
        self.hand_over(step, slice(None))

    def trim(self, step):
        self.hand_over(step, slice(2, None))

    def hand_over(self, step, kept):
        memory = self.memories[step.user, step.conversation]
        asyncio.run(memory.aset(asyncio.run(memory.aget_all())[kept]))


class TestConformance(ChatConformance):
    driver = WithAgent

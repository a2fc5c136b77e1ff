import asyncio
import base64
from typing import ClassVar

from google.adk.agents import Agent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai.types import Content, Part
from scripted import Scripted

from integrations_common.testing.adapters import IMAGE, WEATHER, ChatConformance, Driver, Outcome
from memwell_google_adk import LongTermMemory


def weather(city: str) -> str:
    return WEATHER


class Plugin(Driver):
    module = "memwell_google_adk"
    lacks: ClassVar = {
        **dict.fromkeys(("run", "stream"), "Runner.run only reads run_async from another thread"),
        "windows": "the session hands history back, and the adapter never does",
    }

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self.plugin = LongTermMemory(url, tools=True, **options)
        self.sessions = InMemorySessionService()

    async def arun(self, step, mode=StreamingMode.NONE):
        calls = [(call.name, call.arguments) for call in step.calls]
        model = Scripted(replies=[*([calls] if calls else []), step.answer])
        image = Part.from_bytes(data=base64.b64decode(IMAGE), mime_type="image/png")
        message = Content(role="user", parts=[Part(text=step.text), *[image] * step.image])
        run = self.runner(model).run_async(
            **self.names(step), new_message=message, run_config=RunConfig(streaming_mode=mode)
        )
        *_, last = [event async for event in run]
        parameters = {short: model.shown[f"{short}_memory"] for short in ("search", "store")}
        saved = (await self.session(step)).model_dump_json()
        return Outcome(last.content.parts[0].text, model.prompts, saved, parameters, model.systems)

    async def astream(self, step):
        return await self.arun(step, StreamingMode.SSE)

    def replay(self, step):
        asyncio.run(self.plugin.add_session_to_memory(asyncio.run(self.session(step))))

    def edit(self, step, back):
        events = asyncio.run(self.session(step)).events
        edited = [event for event in events if event.author == "user" and event.content][-back]
        runner = self.runner(Scripted(replies=[]))
        where = {"rewind_before_invocation_id": edited.invocation_id}
        asyncio.run(runner.rewind_async(**self.names(step), **where))
        return asyncio.run(self.arun(step))

    def trim(self, step):
        del self.sessions.sessions["shop"][step.user][step.conversation].events[:2]

    def runner(self, model):
        agent = Agent(name="concierge", model=model, instruction=self.instructions, tools=[weather])
        app = App(name="shop", root_agent=agent, plugins=[self.plugin])
        return Runner(app=app, session_service=self.sessions, auto_create_session=True)

    def names(self, step):
        return {"user_id": step.user or "", "session_id": step.conversation}

    def session(self, step):
        return self.sessions.get_session(app_name="shop", **self.names(step))


class TestConformance(ChatConformance):
    driver = Plugin

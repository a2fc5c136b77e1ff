import base64
from typing import ClassVar

import agent_framework as af
from scripted import Scripted

from integrations_common.testing.adapters import IMAGE, WEATHER, ChatConformance, Driver, Outcome
from memwell_agent_framework import MemoryProvider


def weather(city: str) -> str:
    return WEATHER


class WithSession(Driver):
    module = "memwell_agent_framework"
    lacks: ClassVar = {
        **dict.fromkeys(("run", "stream"), "the framework is async only"),
        "replay": "a provider is given only the new messages",
        "windows": "the adapter hands no history back",
        "edits": "a session's history only grows",
    }

    def __init__(self, url, **options):
        super().__init__(url, **options)
        # This history saves all that other providers add, so recall must not be among it.
        self.history = af.InMemoryHistoryProvider(store_context_messages=True)
        self.providers = [self.history, MemoryProvider(url, tools=True, **options)]
        self.sessions = {}

    async def arun(self, step, stream=False):
        new = af.AgentSession(session_id=step.conversation)
        session = self.sessions.setdefault((step.user, step.conversation), new)
        session.state["user_id"] = step.user
        image = [af.Content.from_data(base64.b64decode(IMAGE), "image/png")] if step.image else []
        calls = [(call.name, call.arguments) for call in step.calls]
        model = Scripted(*([calls] if calls else []), step.answer)
        agent = af.Agent(model, self.instructions, tools=weather, context_providers=self.providers)
        run = agent.run(af.Message("user", [step.text, *image]), session=session, stream=stream)
        response = await (run.get_final_response() if stream else run)
        parameters = {short: model.shown[f"{short}_memory"] for short in ("search", "store")}
        saved = str(session.to_dict())
        return Outcome(response.text, model.prompts, saved, parameters, model.systems)

    async def astream(self, step):
        return await self.arun(step, stream=True)

    def trim(self, step):
        session = self.sessions[step.user, step.conversation]
        del session.state[self.history.source_id]["messages"][:2]


class TestConformance(ChatConformance):
    driver = WithSession

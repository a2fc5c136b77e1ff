import base64
import tempfile
from pathlib import Path
from typing import ClassVar

from scripted import Scripted
from strands import Agent, tool
from strands.session import FileSessionManager

from integrations_common.testing.adapters import IMAGE, WEATHER, ChatConformance, Driver, Outcome
from memwell_strands import LongTermMemory


@tool
def weather(city: str) -> str:
    """Give the forecast."""
    return WEATHER


class WithSession(Driver):
    module = "memwell_strands"
    lacks: ClassVar = {
        "stream": "Strands streams only to coroutines",
        "replay": "a finished turn is never added again",
        "windows": "the conversation manager hands history back, and the adapter never does",
        "edits": "a caller who changes agent.messages tells no hook",
    }

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self.plugin = LongTermMemory(url, tools=True, **options)
        self.agents, self.folders = {}, {}

    def run(self, step):
        agent = self.agent(step)
        return self.outcome(step, agent(**self.arguments(step)))

    async def arun(self, step):
        return self.outcome(step, await self.agent(step).invoke_async(**self.arguments(step)))

    async def astream(self, step):
        events = [event async for event in self.agent(step).stream_async(**self.arguments(step))]
        return self.outcome(step, events[-1]["result"])

    def trim(self, step):
        del self.agents[step.user, step.conversation].messages[:2]

    def agent(self, step):
        calls = [(call.name, call.arguments) for call in step.calls]
        model, key = (
            Scripted(*([calls] if calls else []), step.answer),
            (step.user, step.conversation),
        )
        if key not in self.agents:
            self.folders[key] = tempfile.TemporaryDirectory()
            self.agents[key] = Agent(
                model,
                tools=[weather],
                system_prompt=self.instructions,
                plugins=[self.plugin],
                session_manager=FileSessionManager(step.conversation, self.folders[key].name),
                callback_handler=None,
            )
        self.agents[key].model = model
        return self.agents[key]

    def arguments(self, step):
        image = {"image": {"format": "png", "source": {"bytes": base64.b64decode(IMAGE)}}}
        prompt = [{"text": step.text}, image] if step.image else step.text
        return {"prompt": prompt, "invocation_state": {"user_id": step.user}}

    def outcome(self, step, result):
        key = step.user, step.conversation
        model, files = self.agents[key].model, Path(self.folders[key].name).rglob("*.json")
        saved = str([self.agents[key].messages, *(file.read_text("utf-8") for file in files)])
        parameters = {short: model.shown[f"{short}_memory"] for short in ("search", "store")}
        return Outcome(str(result).strip(), model.prompts, saved, parameters, model.systems)


class TestConformance(ChatConformance):
    driver = WithSession

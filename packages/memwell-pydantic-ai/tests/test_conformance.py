import base64
import json
from typing import ClassVar

from pydantic_ai import Agent, BinaryContent, ModelMessagesTypeAdapter
from pydantic_ai.capabilities import ProcessHistory
from scripted import Script

from integrations_common.testing.adapters import IMAGE, WEATHER, ChatConformance, Driver, Outcome
from memwell_pydantic_ai import LongTermMemory

TOOLS = {
    "weather": "weather",
    "search": "search_long_term_memory",
    "store": "store_long_term_memory",
    "withhold": "withhold_long_term_memory",
}


def weather(city: str) -> str:
    return WEATHER


class Capability(Driver):
    module = "memwell_pydantic_ai"
    lacks: ClassVar = {"windows": "the caller hands history back, and the adapter never does"}

    def __init__(self, url, **options):
        super().__init__(url, **options)
        # A history processor saves whatever it is shown, so it must never be shown the recall.
        capabilities = [LongTermMemory(url, tools=True, **options), ProcessHistory(self.keep)]
        self.agent = Agent(
            instructions=self.instructions, tools=[weather], capabilities=capabilities
        )
        self.saved = {}

    @staticmethod
    def keep(messages):
        return messages

    def run(self, step):
        script = self.script(step)
        result = self.agent.run_sync(**self.arguments(step, script))
        return self.outcome(step, script, result, result.output)

    async def arun(self, step):
        script = self.script(step)
        result = await self.agent.run(**self.arguments(step, script))
        return self.outcome(step, script, result, result.output)

    def stream(self, step):
        script = self.script(step)
        result = self.agent.run_stream_sync(**self.arguments(step, script))
        return self.outcome(step, script, result, "".join(result.stream_text(delta=True)))

    async def astream(self, step):
        script = self.script(step)
        async with self.agent.run_stream(**self.arguments(step, script)) as result:
            answer = "".join([text async for text in result.stream_text(delta=True)])
        return self.outcome(step, script, result, answer)

    def replay(self, step):
        """Run on the saved history with no new prompt, which ends in its last answer again."""
        self.agent.run_sync(**{**self.arguments(step, Script(" ")), "user_prompt": None})

    def edit(self, step, back):
        self.cut(step, slice(None, -2 * back))
        return self.run(step)

    def trim(self, step):
        self.cut(step, slice(2, None))

    def cut(self, step, kept):
        key = step.user, step.conversation
        self.saved[key] = json.dumps(json.loads(self.saved[key])[kept])

    def script(self, step):
        calls = [(TOOLS[call.tool], call.arguments) for call in step.calls]
        return Script(*([calls] if calls else []), step.answer)

    def arguments(self, step, script):
        image = BinaryContent(base64.b64decode(IMAGE), media_type="image/png")
        saved = self.saved.get((step.user, step.conversation), "[]")
        return {
            "user_prompt": [step.text, image] if step.image else step.text,
            "model": script.model,
            "deps": step.user and {"user_id": step.user},
            "conversation_id": step.conversation,
            "message_history": ModelMessagesTypeAdapter.validate_json(saved),
        }

    def outcome(self, step, script, result, answer):
        saved = self.saved[step.user, step.conversation] = result.all_messages_json().decode()
        parameters = {short: script.tools[TOOLS[short]] for short in ("search", "store")}
        return Outcome(answer, script.prompts, saved, parameters, script.systems)


class TestCapability(ChatConformance):
    driver = Capability

import asyncio
import uuid
from typing import ClassVar

from agents import Agent, RunConfig, SQLiteSession, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from integrations_common.adapter.messages import text_of
from integrations_common.testing.adapters import IMAGE, WEATHER, ChatConformance, Driver, Outcome
from memwell_openai_agents import MemoryRunner

TOOLS = {
    "weather": "weather",
    "search": "search_memory",
    "store": "store_memory",
    "withhold": "withhold_memory",
}


@function_tool
def weather(city: str) -> str:
    return WEATHER


class WithSession(Driver):
    module = "memwell_openai_agents"
    lacks: ClassVar = {
        "stream": "the SDK streams only to coroutines",
        "windows": "the session hands history back, and the adapter never does",
    }

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self.runner = MemoryRunner(url, **options)
        self.agent = Agent("Concierge", instructions=self.instructions)
        self.agent.tools = [weather, *self.runner.tools]
        self.sessions = {}

    def run(self, step):
        arguments = self.arguments(step)
        result = self.runner.run_sync(self.agent, **arguments)
        return asyncio.run(self.outcome(arguments, result))

    async def arun(self, step):
        arguments = self.arguments(step)
        return await self.outcome(arguments, await self.runner.run(self.agent, **arguments))

    async def astream(self, step):
        arguments = self.arguments(step)
        result = self.runner.run_streamed(self.agent, **arguments)
        assert [event async for event in result.stream_events()]
        return await self.outcome(arguments, result)

    def replay(self, step):
        """Hand the history back as input, as callers with no session do, with nothing new."""
        config = RunConfig(ScriptedModel([[assistant_message("")]]), group_id=step.conversation)
        history = self.result.to_input_list()
        self.runner.run_sync(self.agent, history, context={"user_id": step.user}, run_config=config)

    def edit(self, step, back):
        """Pop the message and all after it, as the SDK's guide to corrections does."""
        for _ in range(2 * back):
            asyncio.run(self.sessions[step.user, step.conversation].pop_item())
        return self.run(step)

    def trim(self, step):
        session = self.sessions[step.user, step.conversation]
        items = asyncio.run(session.get_items())
        asyncio.run(session.clear_session())
        asyncio.run(session.add_items(items[2:]))

    def arguments(self, step):
        calls = [
            function_call(TOOLS[call.tool], dict(call.arguments), call_id=uuid.uuid4().hex)
            for call in step.calls
        ]
        answer = [assistant_message(step.answer, item_id=uuid.uuid4().hex)]
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{IMAGE}"}
        parts = [{"type": "input_text", "text": step.text}, image]
        key = (step.user, step.conversation)
        return {
            "input": [{"role": "user", "content": parts}] if step.image else step.text,
            "context": step.user and {"user_id": step.user},
            "session": self.sessions.setdefault(key, SQLiteSession(step.conversation)),
            "run_config": RunConfig(ScriptedModel([calls, answer] if calls else [answer])),
        }

    async def outcome(self, arguments, result):
        self.result = result
        calls = arguments["run_config"].model.calls
        prompts = [
            text_of(
                [call.system_instructions, *(i.get("content", i.get("output")) for i in call.input)]
            )
            for call in calls
        ]
        shown = {tool.name: list(tool.params_json_schema["properties"]) for tool in calls[0].tools}
        saved = [await arguments["session"].get_items(), result.to_input_list()]
        parameters = {short: shown[TOOLS[short]] for short in ("search", "store")}
        systems = [call.system_instructions for call in calls]
        return Outcome(result.final_output, prompts, str(saved), parameters, systems)


class TestWithSession(ChatConformance):
    driver = WithSession

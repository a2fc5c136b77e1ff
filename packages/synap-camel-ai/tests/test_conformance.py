import base64
import io
import tempfile
from pathlib import Path

from camel.agents import ChatAgent
from camel.messages import BaseMessage
from PIL import Image
from scripted import Scripted, aask, ask, calling, text, weather

from integrations_common.testing.adapters import IMAGE, AdapterConformance, Driver, Outcome
from synap_camel_ai import SynapAgentMemory, create_synap_tools

_TOOLS = {"weather": "weather", "search": "search_memory", "store": "store_memory"}


class Camel(Driver):
    module = "synap_camel_ai"

    def __init__(self, url, **options):
        super().__init__(url, **options)
        self._agents = {}

    def run(self, step):
        return self._outcome(step, ask(*self._begin(step)))

    def stream(self, step):
        return self._outcome(step, ask(*self._begin(step), "stream"))

    async def arun(self, step):
        return self._outcome(step, await aask(*self._begin(step)))

    async def astream(self, step):
        return self._outcome(step, await aask(*self._begin(step), "astream"))

    def replay(self, step):
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "saved.json")
            self._agent(step).save_memory(path)
            type(self)(self.url, **self.options)._agent(step).load_memory_from_path(path)

    def window(self, step, size):
        agent = self._agent(step, window_size=size)
        self.run(step)
        messages = agent.memory.get_context()[0]
        assert [each.memory_record.to_openai_message() for each in agent.memory.retrieve()] == [
            message for message in messages if self.markers[0] not in message["content"]
        ]
        calls = {call["id"] for message in messages for call in message.get("tool_calls", ())}
        return calls, {message["tool_call_id"] for message in messages if message["role"] == "tool"}

    def _agent(self, step, **more):
        key = (step.user, step.conversation)
        if key not in self._agents:
            options = self.options | more
            memory = SynapAgentMemory(self.url, step.user, conversation_id=key[1], **options)
            tools = [weather, *create_synap_tools(self.url, step.user, **self.options)]
            self._agents[key] = ChatAgent(self.instructions, Scripted(), memory, tools=tools)
        return self._agents[key]

    def _begin(self, step):
        agent = self._agent(step)
        model = agent.model_backend.models[0]
        calls = [(_TOOLS[call.tool], call.arguments) for call in step.calls]
        model.replies, model.seen = [calling(*calls), step.answer][not calls :], []
        images = [Image.open(io.BytesIO(base64.b64decode(IMAGE)))] if step.image else None
        return agent, BaseMessage.make_user_message("User", step.text, image_list=images)

    def _outcome(self, step, answer):
        agent = self._agent(step)
        model = agent.model_backend.models[0]
        shown = {tool["function"]["name"]: tool["function"]["parameters"] for tool in model.tools}
        return Outcome(
            answer,
            [text(messages) for messages in model.seen],
            "\n".join(each.memory_record.message.content for each in agent.memory.retrieve()),
            {short: list(shown[_TOOLS[short]]["properties"]) for short in ("search", "store")},
        )


class TestConformance(AdapterConformance):
    driver = Camel

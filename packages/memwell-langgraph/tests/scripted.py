"""An offline chat model that follows the script of the caller's thread or task."""

import asyncio
import json
import uuid
from contextvars import ContextVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool

from integrations_common.testing.adapters import WEATHER

_script = ContextVar("script")


@tool
def weather(city: str) -> str:
    """Give the forecast."""
    return WEATHER


def calling(*calls, remark=""):
    calls = [{"name": name, "args": dict(args), "id": uuid.uuid4().hex} for name, args in calls]
    return AIMessage(remark, tool_calls=calls)


class Script:
    def __init__(self, *replies):
        self.replies = [AIMessage(r) if isinstance(r, str) else r for r in replies]
        self.seen = []
        self.tools = {}
        _script.set(self)

    @property
    def prompts(self):
        return ["\n".join(message.text for message in messages) for messages in self.seen]


class Scripted(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        _script.get().tools = {
            tool.name: list(tool.tool_call_schema.model_fields) for tool in tools
        }
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        script = _script.get()
        script.seen.append(messages)
        if isinstance(reply := script.replies.pop(0), Exception):
            raise reply
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(self, messages, stop=None, run_manager=None, **_):
        await asyncio.sleep(0)
        return self._generate(messages)

    def _stream(self, messages, stop=None, run_manager=None, **_):
        reply = self._generate(messages).generations[0].message
        calls = [
            {**call, "args": json.dumps(call["args"]), "index": index}
            for index, call in enumerate(reply.tool_calls)
        ]
        yield ChatGenerationChunk(message=AIMessageChunk(reply.text[:3], tool_call_chunks=calls))
        yield ChatGenerationChunk(message=AIMessageChunk(reply.text[3:]))

"""An offline LLM that follows a script, streamed or not."""

import asyncio
import uuid

from llama_index.core.llms import ChatMessage, ChatResponse, LLMMetadata
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.llms.llm import ToolSelection
from pydantic import Field


class Scripted(FunctionCallingLLM):
    """Each reply is a text, or a list of tool calls as names with arguments."""

    replies: list
    prompts: list = Field(default_factory=list)
    systems: list = Field(default_factory=list)
    shown: dict = Field(default_factory=dict)

    @property
    def metadata(self):
        return LLMMetadata(
            context_window=100_000, is_chat_model=True, is_function_calling_model=True
        )

    def chat(self, messages, tools=(), **_):
        self.systems.append("\n".join(m.content for m in messages if m.role == "system"))
        self.prompts.append("\n".join(message.content or "" for message in messages))
        for tool in tools:
            self.shown[tool.metadata.name] = list(tool.metadata.get_parameters_dict()["properties"])
        if isinstance(reply := self.replies.pop(0), str):
            return ChatResponse(message=ChatMessage(reply, role="assistant"), delta=reply)
        calls = [{"tool_id": uuid.uuid4().hex, "tool_name": n, "tool_kwargs": a} for n, a in reply]
        return ChatResponse(
            message=ChatMessage(role="assistant", additional_kwargs={"calls": calls})
        )

    async def achat(self, messages, **options):
        await asyncio.sleep(0)
        return self.chat(messages, **options)

    def stream_chat(self, messages, **options):
        yield self.chat(messages, **options)

    async def astream_chat(self, messages, **options):
        async def responses():
            yield await self.achat(messages, **options)

        return responses()

    def get_tool_calls_from_response(self, response, **_):
        return [
            ToolSelection(**call) for call in response.message.additional_kwargs.get("calls", ())
        ]

    def _prepare_chat_with_tools(self, tools, user_msg=None, chat_history=None, **_):
        return {"messages": chat_history, "tools": tools}

    def complete(self, *_, **__):
        raise NotImplementedError

    def stream_complete(self, *_, **__):
        raise NotImplementedError

    async def acomplete(self, *_, **__):
        raise NotImplementedError

    async def astream_complete(self, *_, **__):
        raise NotImplementedError

"""An offline model that follows a script, streamed or not."""

import asyncio
import json

from pydantic_ai import ModelResponse, TextPart, ToolCallPart, models
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from integrations_common.adapter.messages import text_of

models.ALLOW_MODEL_REQUESTS = False


class Script:
    """Each reply is a text, or a list of tool calls as names with arguments."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.prompts = []
        self.systems = []
        self.model = FunctionModel(self._respond, stream_function=self._stream)

    async def _next(self, messages, info):
        await asyncio.sleep(0)
        contents = [getattr(part, "content", "") for message in messages for part in message.parts]
        self.prompts.append(text_of([info.instructions, contents]))
        self.systems.append(info.instructions)
        self.tools = {
            tool.name: list(tool.parameters_json_schema["properties"])
            for tool in info.function_tools
        }
        return self.replies.pop(0)

    async def _respond(self, messages, info):
        if isinstance(reply := await self._next(messages, info), str):
            return ModelResponse([TextPart(reply)])
        return ModelResponse([ToolCallPart(name, dict(arguments)) for name, arguments in reply])

    async def _stream(self, messages, info):
        if isinstance(reply := await self._next(messages, info), str):
            yield reply[:3]
            yield reply[3:]
        else:
            yield {n: DeltaToolCall(name, json.dumps(args)) for n, (name, args) in enumerate(reply)}

"""An offline model that follows a script, streamed or not."""

import asyncio

from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import Content, Part

from integrations_common.adapter import text_of


class Scripted(BaseLlm):
    """Each reply is a text, or a list of tool calls as names with arguments."""

    model: str = "scripted"
    replies: list
    prompts: list = []  # noqa: RUF012 - pydantic copies it
    systems: list = []  # noqa: RUF012
    shown: dict = {}  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        await asyncio.sleep(0)
        parts = [part for content in llm_request.contents for part in content.parts]
        read = [
            list(p.function_response.response.values()) if p.function_response else p for p in parts
        ]
        self.systems.append(llm_request.config.system_instruction)
        self.prompts.append(text_of([self.systems[-1], read]))
        for tool in llm_request.config.tools or ():
            for each in tool.function_declarations:
                schema = each.parameters_json_schema or each.parameters.model_dump()
                self.shown[each.name] = list(schema["properties"])
        if isinstance(reply := self.replies.pop(0), str):
            if stream:
                yield LlmResponse(
                    content=Content(role="model", parts=[Part(text=reply[:3])]), partial=True
                )
            parts = [Part(text=reply)]
        else:
            parts = [Part.from_function_call(name=name, args=dict(args)) for name, args in reply]
        yield LlmResponse(content=Content(role="model", parts=parts))

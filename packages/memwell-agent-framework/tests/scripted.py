"""An offline chat client that follows a script, streamed or not."""

import asyncio
import uuid

import agent_framework as af


class Scripted(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    """Each reply is a text, or a list of tool calls as names with arguments."""

    def __init__(self, *replies):
        super().__init__()
        self.replies, self.prompts, self.systems = list(replies), [], []

    def _inner_get_response(self, *, messages, stream, options, **_):
        read = [part.text or part.result or "" for message in messages for part in message.contents]
        self.systems.append(options.get("instructions") or "")
        self.prompts.append("\n".join([self.systems[-1], *read]))
        tools = options.get("tools") or []
        self.shown = {tool.name: list(tool.parameters().get("properties", ())) for tool in tools}
        if isinstance(reply := self.replies.pop(0), str):
            contents = [af.Content.from_text(reply)]
        else:
            call = af.Content.from_function_call
            contents = [call(uuid.uuid4().hex, name, arguments=dict(a)) for name, a in reply]

        async def whole():
            await asyncio.sleep(0)
            return af.ChatResponse(messages=[af.Message("assistant", contents)])

        async def updates():
            yield af.ChatResponseUpdate(role="assistant", contents=contents)

        return self._build_response_stream(updates()) if stream else whole()

"""An offline model that follows a script."""

import asyncio
import json
import uuid

from strands.models import Model

from integrations_common.adapter import text_of


class Scripted(Model):
    """Each reply is a text, or a list of tool calls as names with arguments."""

    def __init__(self, *replies, stop="end_turn"):
        self.replies, self.stop = list(replies), stop
        self.prompts, self.systems, self.calls = [], [], []

    def update_config(self, **_):
        pass

    def get_config(self):
        return {}

    def structured_output(self, *_, **__):
        raise NotImplementedError

    async def stream(self, messages, tool_specs=None, system_prompt=None, **rest):
        await asyncio.sleep(0)
        blocks = [block for message in messages for block in message["content"]]
        read = [block.get("toolResult", {}).get("content", block) for block in blocks]
        self.calls.append({"messages": messages, **rest})
        self.systems.append(system_prompt or "")
        self.prompts.append(text_of([system_prompt, read]))
        schemas = {spec["name"]: spec["inputSchema"]["json"] for spec in tool_specs or ()}
        self.shown = {name: list(schema["properties"]) for name, schema in schemas.items()}
        reply = self.replies.pop(0)
        yield {"messageStart": {"role": "assistant"}}
        for name, arguments in [] if isinstance(reply, str) else reply:
            use = {"name": name, "toolUseId": uuid.uuid4().hex}
            yield {"contentBlockStart": {"start": {"toolUse": use}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}}
            yield {"contentBlockStop": {}}
        if isinstance(reply, str):
            yield {"contentBlockDelta": {"delta": {"text": reply}}}
            yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": self.stop if isinstance(reply, str) else "tool_use"}}

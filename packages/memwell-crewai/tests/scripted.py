"""An offline LLM that follows a script, in the text format of CrewAI's agents."""

import json

from crewai import BaseLLM

from integrations_common.adapter import text_of


def scripted(*replies):
    """Return an LLM and its prompts. A reply is a text, or a tool's name with its arguments."""
    replies, prompts = list(replies), []

    class Scripted(BaseLLM):
        def call(self, messages, *_, **__):
            prompts.append(text_of([message["content"] for message in messages]))
            if isinstance(reply := replies.pop(0), str):
                return f"Thought: I know.\nFinal Answer: {reply}"
            return f"Thought: A tool.\nAction: {reply[0]}\nAction Input: {json.dumps(reply[1])}"

        async def acall(self, messages, *_, **__):
            return self.call(messages)

        def supports_function_calling(self):
            return False

    return Scripted(model="scripted"), prompts

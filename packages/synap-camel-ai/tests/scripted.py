"""An offline model for a real ChatAgent."""

import asyncio
import json

from camel.models import BaseModelBackend
from camel.utils import BaseTokenCounter
from openai.types.chat import ChatCompletion, ChatCompletionChunk

MODES = ("step", "astep", "stream", "astream")


class Counter(BaseTokenCounter):
    def count_tokens_from_messages(self, messages):
        return sum(len(str(message.get("content"))) // 4 + 4 for message in messages)

    def encode(self, text):
        return list(text.encode())

    def decode(self, token_ids):
        return bytes(token_ids).decode(errors="ignore")


class Scripted(BaseModelBackend):
    """Gives `replies` in order, then "Noted.". A reply is text, a message's fields or an error."""

    token_counter = Counter()

    def __init__(self, *replies):
        BaseModelBackend.__init__(self, "gpt-4o-mini")
        self.replies, self.seen, self.tools = list(replies), [], None
        self.usage = True
        self.pause = 0

    def _run(self, messages, response_format=None, tools=None):
        self.seen.append(messages)
        self.tools = tools
        reply = self.replies.pop(0) if self.replies else "Noted."
        if isinstance(reply, Exception):
            raise reply
        message = {"role": "assistant", **({"content": reply} if isinstance(reply, str) else reply)}
        sent, got = (
            self.token_counter.count_tokens_from_messages(m) for m in (messages, [message])
        )
        usage = {"prompt_tokens": sent, "completion_tokens": got, "total_tokens": sent + got}
        finish = "tool_calls" if "tool_calls" in message else "stop"
        if self.model_config_dict.get("stream"):
            return _chunks(message, finish, usage)
        choices = [{"index": 0, "finish_reason": finish, "message": message}]
        return ChatCompletion(
            id="x",
            created=0,
            model="m",
            object="chat.completion",
            choices=choices,
            usage=usage if self.usage else None,
        )

    async def _arun(self, *args, **kwargs):
        await asyncio.sleep(self.pause)
        reply = self._run(*args, **kwargs)
        if isinstance(reply, ChatCompletion):
            return reply

        async def chunks():
            for chunk in reply:
                yield chunk

        return chunks()

    @property
    def prompt(self):
        """All that the model read in its last call."""
        return text(self.seen[-1])


def _chunks(message, finish, usage):
    def chunk(choices, **rest):
        return ChatCompletionChunk(
            id="x", created=0, model="m", object="chat.completion.chunk", choices=choices, **rest
        )

    content = message.get("content") or ""
    deltas = [{"content": part} for part in (content[:3], content[3:]) if part]
    if "reasoning_content" in message:
        deltas.insert(0, {"reasoning_content": message["reasoning_content"]})
    for index, call in enumerate(message.get("tool_calls", ())):
        deltas.append({"tool_calls": [{"index": index, **call}]})
    for delta in deltas:
        yield chunk([{"index": 0, "delta": delta}])
    yield chunk([{"index": 0, "delta": {}, "finish_reason": finish}])
    yield chunk([], usage=usage)


def calling(*calls, content=None):
    """Return a reply that makes each call, given as a name and its arguments."""
    made = [
        {
            "id": f"call-{place}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(dict(arguments))},
        }
        for place, (name, arguments) in enumerate(calls)
    ]
    return {"content": content, "tool_calls": made}


def weather(city: str) -> str:
    """Give the forecast.

    Args:
        city: Where.
    """
    return "Drizzle, 11 degrees."


RAIN = calling(("weather", {"city": "Oban"}), ("weather", {"city": "Mull"}))


def text(messages):
    parts = [message.get("content") or "" for message in messages]
    return "\n".join(p if isinstance(p, str) else p[0]["text"] for p in parts)


def ask(agent, message, mode="step"):
    """Take a step in one of `MODES`, and return the answer."""
    if mode.startswith("a"):
        return asyncio.run(aask(agent, message, mode))
    _choose(agent, mode)
    response = agent.step(message)
    return (list(response)[-1] if mode == "stream" else response).msgs[0].content


async def aask(agent, message, mode="astep"):
    _choose(agent, mode)
    response = await agent.astep(message)
    if mode == "astream":
        response = [chunk async for chunk in response][-1]
    return response.msgs[0].content


def _choose(agent, mode):
    agent.model_backend.model_config_dict["stream"] = mode.endswith("stream")
    agent.stream_accumulate = agent._stream_accumulate_explicit = True

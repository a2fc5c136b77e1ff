"""Long-term memory as a plugin."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Unpack
from weakref import WeakKeyDictionary

from strands import Agent, ToolContext, tool
from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent, MessageAddedEvent
from strands.middleware import ExecuteToolStage, InvokeModelContext, InvokeModelStage
from strands.plugins import Plugin
from strands.types.content import Message, SystemPrompt

from integrations_common import Backend, Turn
from integrations_common.adapter import (
    TOOL_TURN,
    Adapter,
    Chat,
    Options,
    Parts,
    calling_tool,
    guard,
    joined,
    turn_of,
    unanswered,
)
from integrations_common.tools import SEARCH_DESCRIPTION, STORE_DESCRIPTION, WITHHOLD_DESCRIPTION

_FIX = 'Pass invocation_state={"user_id": ...}, or give LongTermMemory a fixed user_id.'


@dataclass
class _Run:
    """One invocation. It holds the messages, since a conversation manager may drop them."""

    given: list[Message] = field(default_factory=list)
    replies: list[Message] = field(default_factory=list)
    chat: Chat | None = None
    parts: Parts = field(default_factory=Parts)
    question: str | None = None
    """The tracking id of the message that `parts` were recalled for."""


class LongTermMemory(Plugin):
    """Shows the model what is known about the run's user, and records what they say to each other.

    The user is the `user_id` of the `invocation_state` or of the agent's `state`, and the
    conversation is the agent's `session_id`.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        tools: Also give the model tools to search, store and withhold memories.
        options: Those of `integrations_common.adapter.Adapter`.
    """

    name = "memwell"

    def __init__(
        self,
        backend: str | Backend | None = None,
        *,
        tools: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._adapter = Adapter(backend, _FIX, **options)
        self._offered = self._memory_tools() if tools else []
        self._runs: WeakKeyDictionary[object, _Run] = WeakKeyDictionary()

    def init_agent(self, agent: Agent) -> None:
        agent.add_hook(self._start, BeforeInvocationEvent)
        agent.add_hook(self._note, MessageAddedEvent)
        agent.add_hook(self._record, AfterInvocationEvent)
        agent.add_middleware(InvokeModelStage.Input, self._recall)
        agent.add_middleware(ExecuteToolStage, _call_tool)
        agent.tool_registry.process_tools(self._offered)

    def _start(self, event: BeforeInvocationEvent) -> None:
        with guard("Reading the run's input"):
            self._runs[event.agent] = _Run(list(event.messages or ()))

    def _note(self, event: MessageAddedEvent) -> None:
        """Keep the model's messages. Those that Strands adds in the user's role are not theirs."""
        with guard("Reading a message"):
            run, message = self._runs.get(event.agent), event.message
            if run and message["role"] == "assistant" and message not in run.given:
                run.replies.append(message)

    async def _record(self, event: AfterInvocationEvent) -> None:
        run = self._runs.pop(event.agent, None)
        # A run that raised has no result, and one that a guardrail stopped must not be remembered.
        if run and event.result and event.result.stop_reason != "guardrail_intervened":
            chat = run.chat or self._chat(event.agent, event.invocation_state)
            with chat.guard("Recording"):
                await chat.arecord([*unanswered(_turns(run.given)), *_turns(run.replies)])

    async def _recall(self, context: InvokeModelContext) -> InvokeModelContext:
        run = self._runs.get(context.agent) or _Run()
        if run.chat is None:
            chat = run.chat = self._chat(context.agent, context.invocation_state)
            with chat.guard("Recall"):
                seen = _turns(context.messages)
                asked = [m for m, t in zip(context.messages, seen, strict=True) if t.role == "user"]
                run.question = asked[-1].get("tracking_id") if asked else None
                run.parts = await chat.arecall_parts(seen)
        with guard("Recall"):
            return _showing(context, run.parts, run.question)
        return context

    def _chat(self, agent: Any, invocation_state: dict[str, Any]) -> Chat:
        return self._adapter.chat(invocation_state, agent.session_id, agent.state.get())

    def _memory_tools(self) -> list[Any]:
        def chat_of(context: ToolContext) -> Chat:
            return self._chat(context.agent, context.invocation_state)

        @tool(description=SEARCH_DESCRIPTION, context=True)
        async def search_memory(query: str, tool_context: ToolContext) -> str:
            return await chat_of(tool_context).asearch(query)

        @tool(description=STORE_DESCRIPTION, context=True)
        async def store_memory(content: str, tool_context: ToolContext) -> str:
            return await chat_of(tool_context).astore(content)

        @tool(description=WITHHOLD_DESCRIPTION, context=True)
        async def withhold_memory(content: str, tool_context: ToolContext) -> str:
            return await chat_of(tool_context).awithhold(content)

        can_withhold = self._adapter.can_withhold
        return [search_memory, store_memory, *([withhold_memory] if can_withhold else [])]


async def _call_tool(context: Any, next_fn: Any) -> AsyncGenerator[Any, None]:
    async with aclosing(next_fn(context)) as events:
        while True:
            with calling_tool():  # never across a `yield`, where the run's own code goes on
                event = await anext(events, None)
            if event is None:
                return
            yield event


def _showing(context: InvokeModelContext, parts: Parts, question: str | None) -> InvokeModelContext:
    """Return the call with the persona in its system prompt, and the rest in the user's message.

    A stateful model's provider would keep that message, but it keeps no system prompt.
    """
    (persona, recalled), messages = parts, list(context.messages)
    trailing = context.dynamic_trailing_blocks
    ids = [message.get("tracking_id") for message in messages]
    if recalled and question and question in ids and not context.model.stateful:
        place = ids.index(question)
        led = messages[place] = messages[place].copy()
        led["content"], recalled = [*led["content"], {"text": f"\n\n{recalled}"}], ""
        # Strands sets a provider's cache point ahead of the last message's per-call blocks.
        trailing += place == len(messages) - 1
    system: SystemPrompt = context.system_prompt
    if text := joined(persona, recalled):
        system = [*system, {"text": text}] if isinstance(system, list) else joined(system, text)
    return context.replace(
        messages=messages, system_prompt=system, dynamic_trailing_blocks=trailing
    )


def _turns(messages: Iterable[Message]) -> list[Turn]:
    return [
        TOOL_TURN
        if any("toolResult" in block for block in message["content"])
        else turn_of(message["role"], message["content"], message.get("tracking_id"))
        for message in messages
    ]

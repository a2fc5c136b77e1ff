"""Long-term memory as a context provider."""

import copy
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Unpack

from agent_framework import (
    AgentSession,
    ChatContext,
    ChatMiddleware,
    Content,
    ContextProvider,
    FunctionMiddleware,
    Message,
    SessionContext,
    tool,
)

from integrations_common import Backend, Turn
from integrations_common.adapter import (
    TOOL_TURN,
    Adapter,
    Chat,
    Options,
    calling_tool,
    joined,
    turn_of,
    unanswered,
)

_FIX = 'Set session.state["user_id"], or give MemoryProvider a fixed user_id.'


class MemoryProvider(ContextProvider):
    """Shows the model what is known about the run's user, and records what they say to each other.

    The user is the `user_id` of the session's state, and the conversation is the session's id.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        tools: Also give the model tools to search, store and withhold memories.
        options: Those of `integrations_common.adapter.Adapter`.
    """

    def __init__(
        self,
        backend: str | Backend | None = None,
        *,
        tools: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__("memwell")
        self._adapter = Adapter(backend, _FIX, **options)
        self._offers_tools = tools

    async def before_run(self, *, session: AgentSession, context: SessionContext, **_: Any) -> None:
        chat = self._adapter.chat(session.state, session.session_id)
        # Messages that a provider adds can be saved. What middleware adds to one call is not.
        context.extend_middleware(self.source_id, _Recall(chat, _turns(context.input_messages)))
        context.extend_middleware(self.source_id, _ToolCall())
        if self._offers_tools:
            context.extend_tools(self.source_id, [tool(each) for each in chat.tool_functions()])

    async def after_run(self, *, session: AgentSession, context: SessionContext, **_: Any) -> None:
        chat = self._adapter.chat(session.state, session.session_id)
        with chat.guard("Recording"):
            replies = _turns(context.response.messages if context.response else [])
            await chat.arecord([*unanswered(_turns(context.input_messages)), *replies])


class _ToolCall(FunctionMiddleware):
    async def process(self, context: Any, call_next: Callable[[], Awaitable[None]]) -> None:
        with calling_tool():
            await call_next()


class _Recall(ChatMiddleware):
    """Adds memories to each model call of one run. `given` is the run's input."""

    def __init__(self, chat: Chat, given: list[Turn]) -> None:
        self._chat = chat
        self._given = given

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        originals: dict[int, Message] = {}
        with self._chat.guard("Recall"):
            await self._show(context, originals)
        await call_next()
        # A history that is saved after each model call reads the call's messages again.
        if originals:
            context.messages = [originals.get(id(each), each) for each in context.messages]

    async def _show(self, context: ChatContext, originals: dict[int, Message]) -> None:
        """Add the memories, and map the id of the changed message to the message as it was."""
        messages, options = list(context.messages), dict(context.options or {})
        seen = _turns(messages)
        asked = [place for place, turn in enumerate(seen) if turn.role == "user"]
        # A service that keeps the history is sent only the result of a tool, and no question.
        persona, recalled = await self._chat.arecall_parts(seen if asked else self._given)
        if recalled and asked and not _service_holds_history(context):
            own = messages[asked[-1]]
            led = messages[asked[-1]] = copy.copy(own)
            led.contents, recalled = [Content.from_text(f"{recalled}\n\n"), *own.contents], ""
            originals[id(led)] = own
        if instructions := joined(options.get("instructions"), persona, recalled):
            options["instructions"] = instructions
        context.messages, context.options = messages, options


def _service_holds_history(context: ChatContext) -> bool:
    """Such a service would keep what was added to a message, but it keeps no instructions."""
    options = context.options or {}
    store = options.get("store")
    by_default = getattr(context.client, "STORES_BY_DEFAULT", False)
    return bool(options.get("conversation_id") or (by_default if store is None else store))


def _turns(messages: Iterable[Message]) -> list[Turn]:
    """Return one turn for each message. Those that nobody said are blank, and never stored."""
    return [_turn(message) for message in messages]


def _turn(message: Message) -> Turn:
    if message.role == "assistant":
        return turn_of("assistant", message.contents, message.message_id)
    # The approval of a tool call also comes in the user's role.
    approves = any(part.type == "function_approval_response" for part in message.contents)
    if message.role == "user" and (message.text or not approves):
        return turn_of("user", message.contents, message.message_id)
    return Turn("system", "") if message.role == "system" else TOOL_TURN

"""Long-term memory as a plugin, and as the memory service of ADK's own memory tools."""

import threading
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

from cachetools import TTLCache
from google.adk.agents import InvocationContext
from google.adk.agents.callback_context import CallbackContext
from google.adk.events import Event
from google.adk.memory import BaseMemoryService
from google.adk.memory.base_memory_service import SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.sessions import Session
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai.types import Content, Part

from integrations_common import Backend, Turn
from integrations_common.adapter import Adapter, Chat, Options, latest_exchange
from memwell_google_adk.events import seen_in, show, turns_of

_calling_tool: ContextVar[str | None] = ContextVar("memwell_calling_tool", default=None)
"""The invocation whose tool is running. ADK runs each tool call in a task of its own."""


class Caller(NamedTuple):
    """What an option that is a function is called with. ADK's memory calls give no `state`."""

    app_name: str
    user_id: str
    state: Mapping[str, Any] | None = None


@dataclass
class _Run:
    chat: Chat
    recorded: set[str | None] = field(default_factory=set)


class LongTermMemory(BasePlugin, BaseMemoryService):
    """Shows the model what is known about the run's user, and records what they say to each other.

    The user is the session's `user_id`, whatever its `app_name`, and the conversation is its id.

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
        self._adapter = Adapter(backend, "Pass user_id=... to the runner.", **options)
        self._offers_tools = tools
        # A run's end drops its entry. The bounds are for runs that never get that far.
        self._runs: TTLCache[str, _Run] = TTLCache(maxsize=1024, ttl=300)
        self._lock = threading.Lock()

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        session = callback_context.session
        chat = self._run(session, callback_context.invocation_id).chat
        with chat.guard("Recall"):
            if self._offers_tools:
                llm_request.append_tools([FunctionTool(each) for each in chat.tool_functions()])
            said = turns_of(session.events)
            if question := next((turn for turn in reversed(said) if turn.role == "user"), None):
                seen = seen_in(llm_request, said)
                asking = seen if question in latest_exchange(seen) else [*seen, question]
                parts = await chat.arecall_parts(asking, rewinds=_was_rewound(session))
                show(llm_request, parts, seen, question)

    async def before_tool_callback(self, *, tool_context: ToolContext, **_: Any) -> None:
        _calling_tool.set(_calling_tool.get() or tool_context.invocation_id)

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        # Callers often stop reading at the final response, and the run then never ends.
        if event.is_final_response():
            await self._record(invocation_context, event)

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        await self._record(invocation_context)
        with self._lock:
            self._runs.pop(invocation_context.invocation_id, None)

    async def add_session_to_memory(self, session: Session) -> None:
        """Store the session's turns. Those that are already stored are passed over."""
        await self._chat(session).arecord(turns_of(session.events))

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        chat = self._adapter.chat(Caller(app_name, user_id), session_id)
        chat.metadata = {**(chat.metadata or {}), **(custom_metadata or {})}
        await chat.arecord(turns_of(events))

    async def search_memory(
        self, *, app_name: str, user_id: str, query: str
    ) -> SearchMemoryResponse:
        """Return the escaped block as one entry, since ADK puts entries into the prompt as is."""
        block = await self._adapter.chat(Caller(app_name, user_id)).arecall([Turn("user", query)])
        entry = MemoryEntry(content=Content(parts=[Part(text=block)]))
        return SearchMemoryResponse(memories=[entry] if block else [])

    async def _record(self, context: InvocationContext, *unsaved: Event) -> None:
        id = context.invocation_id
        if _calling_tool.get() not in (None, id):
            return  # an agent that runs as a tool has its caller's words in the user's role
        run = self._run(context.session, id)
        with run.chat.guard("Recording"):
            events = [event for event in context.session.events if event.invocation_id == id]
            if new := [t for t in turns_of([*events, *unsaved]) if t.id not in run.recorded]:
                run.recorded.update(turn.id for turn in new)
                await run.chat.arecord(new)

    def _run(self, session: Session, invocation_id: str) -> _Run:
        with self._lock:
            run = self._runs.get(invocation_id)
        if run is None:
            run = _Run(self._chat(session))
        with self._lock:
            return self._runs.setdefault(invocation_id, run)

    def _chat(self, session: Session) -> Chat:
        caller = Caller(session.app_name, session.user_id, session.state)
        return self._adapter.chat(caller, session.id)


def _was_rewound(session: Session) -> bool:
    """Say whether the caller rewound the session just before its latest message."""
    return any(event.actions.rewind_before_invocation_id for event in session.events[-2:])

"""Long-term memory around a chat history."""

from typing import Any, Self, Unpack

from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory, Memory
from llama_index.core.tools import FunctionTool
from pydantic import ConfigDict, PrivateAttr

from integrations_common import Backend, Turn
from integrations_common.adapter import Adapter, Chat, Id, Options, turn_of, unanswered
from memwell_llama_index.messages import is_open, showing, turns_of

_FIX = "Pass user_id=... to LongTermMemory."


class LongTermMemory(BaseMemory):
    """One user's chat history, which also shows the model what is known about that user.

    A memory block would get messages only when the history overflows, so this wraps the history.

    Args:
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        history: Keeps the conversation's messages. By default a new LlamaIndex `Memory`.
        session_id: Names the conversation. By default the history's own, if it has one.
        context: What the options that are functions are called with.
        options: Those of `integrations_common.adapter.Adapter`.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    history: BaseMemory
    chat: Chat
    """It has no JSON form, so a saved `Context` leaves the memory out instead of half of it."""
    _asked: list[Turn] = PrivateAttr(default_factory=list)

    def __init__(
        self,
        backend: str | Backend | None = None,
        *,
        history: BaseMemory | None = None,
        session_id: Id | None = None,
        context: object = None,
        **options: Unpack[Options],
    ) -> None:
        adapter = Adapter(backend, _FIX, **options)
        if history is None:
            history = Memory.from_defaults(None if session_id is None else str(session_id))
        if session_id is None:
            session_id = getattr(history, "session_id", None)
        super().__init__(history=history, chat=adapter.chat(context, session_id))  # type: ignore[call-arg]

    @classmethod
    def from_defaults(cls, **kwargs: Any) -> Self:
        return cls(**kwargs)

    @classmethod
    def class_name(cls) -> str:
        return "LongTermMemory"

    @property
    def tools(self) -> list[FunctionTool]:
        """Tools to search, store and withhold this user's memories."""
        return [FunctionTool.from_defaults(async_fn=each) for each in self.chat.tool_functions()]

    def get(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        messages = self.history.get(input, **kwargs)
        with self.chat.guard("Recall"):
            if asking := _asking(seen := turns_of(messages), input):
                return showing(messages, seen, self.chat.recall_parts(asking))
        return messages

    async def aget(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        messages = await self.history.aget(input, **kwargs)
        with self.chat.guard("Recall"):
            if asking := _asking(seen := turns_of(messages), input):
                return showing(messages, seen, await self.chat.arecall_parts(asking))
        return messages

    def put(self, message: ChatMessage) -> None:
        self.history.put(message)  # a batch of one would have its SQL compiled anew each time
        if turns := self._finished_by([message]):
            self.chat.record(turns)

    async def aput(self, message: ChatMessage) -> None:
        await self.history.aput(message)
        if turns := self._finished_by([message]):
            await self.chat.arecord(turns)

    def put_messages(self, messages: list[ChatMessage]) -> None:
        self.history.put_messages(messages)
        if turns := self._finished_by(messages):
            self.chat.record(turns)

    async def aput_messages(self, messages: list[ChatMessage]) -> None:
        await self.history.aput_messages(messages)
        if turns := self._finished_by(messages):
            await self.chat.arecord(turns)

    def set(self, messages: list[ChatMessage]) -> None:
        self.history.set(messages)
        self._start_over(messages)

    async def aset(self, messages: list[ChatMessage]) -> None:
        await self.history.aset(messages)
        self._start_over(messages)

    def get_all(self) -> list[ChatMessage]:
        return self.history.get_all()

    async def aget_all(self) -> list[ChatMessage]:
        return await self.history.aget_all()

    def reset(self) -> None:
        """Empty the chat history. Long-term memory stays."""
        self.history.reset()
        self._start_over([])

    async def areset(self) -> None:
        await self.history.areset()
        self._start_over([])

    def _finished_by(self, messages: list[ChatMessage]) -> list[Turn]:
        """Return the turns to record now. The user's wait for their answer."""
        with self.chat.guard("Recording"):
            turns = [*self._asked, *turns_of(messages)]
            self._asked = list(unanswered(turns))
            if turns and turns[-1].role != "tool":  # after a handoff, the same turn goes on
                self.chat.start_turn()
            return turns[: len(turns) - len(self._asked)]
        return []

    def _start_over(self, history: list[ChatMessage]) -> None:
        """Of a history that is handed over, only a question at its end is new."""
        with self.chat.guard("Recording"):
            self._asked = list(unanswered(turns_of(history)))
            self.chat.start_turn()


def _asking(seen: list[Turn], input: object) -> list[Turn]:
    """Return what the model is about to read, or nothing if there is no question to answer."""
    if is_open(seen):
        return seen
    # Some chat engines pass the question, and add it to the history only with its answer.
    return [*seen, turn_of("user", getattr(input, "content", input))] if input else []

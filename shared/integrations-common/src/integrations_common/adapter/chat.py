"""One user's conversation, as an adapter drives it: recall, recording and the tools."""

import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar, cast
from uuid import UUID

from integrations_common import tools
from integrations_common._runtime import faults
from integrations_common._runtime.twins import threaded
from integrations_common.adapter.delegation import attributed
from integrations_common.adapter.edits import Edits
from integrations_common.adapter.messages import latest_exchange
from integrations_common.adapter.reads import attempt, recollect
from integrations_common.contract import limits
from integrations_common.contract.defaults import CONTEXT_TOKENS
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Recollection, Turn
from integrations_common.memory import Memory
from integrations_common.prompt.compose import Parts, compose, compose_parts

Id = str | int | UUID
NOT_STORED = "That was not stored: memory failed or refused it."
NOT_WITHHELD = "That was not withheld: memory failed or refused it."
_UNNAMED = "default"

T = TypeVar("T")


class Chat:
    """One user in one conversation. Keep it for a run, or for as long as the agent is that user's.

    It holds the latest recall and nothing else. Under `on_error="fallback"` no call raises.
    `metadata` goes on every turn and note that it stores.
    """

    def __init__(
        self,
        memory: Memory,
        conversation_id: Id | None = None,
        budget: int = CONTEXT_TOKENS,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.memory = memory
        self.conversation_id = _conversation(conversation_id)
        self.budget = budget
        self.metadata = metadata
        self._recalled: tuple[object, Any] = (None, "")

    @property
    def key(self) -> Hashable:
        """Two chats with the same key recall the same, so one may be kept in place of the other."""
        scope = self.memory.scope
        return scope, scope.namespace, self.memory.shared, self.conversation_id

    @contextmanager
    def guard(self, operation: str) -> Iterator[None]:
        """Apply `on_error` to your own work. Never wrap the framework's handler in it."""
        if self.memory.on_error == "raise":
            yield
        else:
            with faults.guard(operation):
                yield

    def recall(self, seen: Sequence[Turn]) -> str:
        """Return one block for the user's latest words in `seen`, or `""`.

        `seen` is what the model is about to read, and none of it is recalled. The backend is asked
        once for each user turn, even if it fails, however many model calls that turn takes.
        """
        return self._composed(compose, "", self._edits(seen))

    def recall_parts(
        self, seen: Sequence[Turn], *, rewinds: bool = False, forked_at: datetime | None = None
    ) -> Parts:
        """Like `recall`, but return the persona apart from what the user's words recalled.

        Put the persona in the system prompt and the rest beside the newest message. The start of
        the prompt then stays the same from turn to turn, and a provider's cache can reuse it.

        A message that was edited under its id first replaces its stored form. `rewinds` and
        `forked_at` let two more kinds of edit do so: see `integrations_common.adapter.edits`.
        """
        return self._composed(compose_parts, Parts(), self._edits(seen, rewinds, forked_at))

    async def arecall(self, seen: Sequence[Turn]) -> str:
        key, block = self._recalled
        if key != (compose, _question(seen)):
            return await threaded(self.recall)(seen)
        return cast(str, block)

    async def arecall_parts(
        self, seen: Sequence[Turn], *, rewinds: bool = False, forked_at: datetime | None = None
    ) -> Parts:
        key, parts = self._recalled
        if key != (compose_parts, _question(seen)):
            return await threaded(self.recall_parts)(seen, rewinds=rewinds, forked_at=forked_at)
        return cast(Parts, parts)

    def start_turn(self) -> None:
        """Drop the kept recall. Without ids, a repeated question can look like the one before."""
        self._recalled = (None, "")

    def record(self, turns: Iterable[Turn], run_id: str | None = None) -> None:
        """Store the turns. One that is refused, say for its size, does not take the rest with it.

        A turn with an id is stored once. One without gets an id from `run_id`: under the same
        `run_id` it is a replay, and under another, or none, it is a real repeat.
        """
        with self.guard("Recording"):
            labelled = (self._labelled(attributed(turn)) for turn in turns)
            named = _named(labelled, run_id or secrets.token_hex(16))
            try:
                self.memory.record(named, self.conversation_id)
            except InvalidInput:
                refusals = [error for turn in named if (error := self._refusal(turn))]
                if refusals:
                    raise refusals[0] from None

    def search(self, query: str) -> str:
        """Answer the model's search tool."""
        with self.guard("The search tool"):
            return tools.search(self.memory, query)
        return tools.UNAVAILABLE

    def store(self, content: str) -> str:
        """Answer the model's store tool. A failure is never passed off as a success."""
        with self.guard("The store tool"):
            return tools.store(self.memory, content, self.metadata)
        return NOT_STORED

    def withhold(self, content: str) -> str:
        """Answer the model's withhold tool. A failure is never passed off as a success."""
        with self.guard("The withhold tool"):
            return tools.withhold(self.memory, content)
        return NOT_WITHHELD

    def tool_functions(self) -> list[Callable[..., Awaitable[str]]]:
        """Return the tools as documented coroutine functions, for a framework to wrap."""

        async def search_memory(query: str) -> str:
            return await self.asearch(query)

        async def store_memory(content: str) -> str:
            return await self.astore(content)

        async def withhold_memory(content: str) -> str:
            return await self.awithhold(content)

        search_memory.__doc__ = tools.SEARCH_DESCRIPTION
        store_memory.__doc__ = tools.STORE_DESCRIPTION
        withhold_memory.__doc__ = tools.WITHHOLD_DESCRIPTION
        can_withhold = self.memory.backend.supports("withhold")
        return [search_memory, store_memory, *([withhold_memory] if can_withhold else [])]

    arecord = threaded(record)
    asearch = threaded(search)
    astore = threaded(store)
    awithhold = threaded(withhold)

    def _edits(
        self, seen: Sequence[Turn], rewinds: bool = False, forked_at: datetime | None = None
    ) -> Edits:
        return Edits(self.memory, self.conversation_id, seen, rewinds, forked_at)

    def _composed(self, form: Callable[[Recollection, str, int], T], nothing: T, edits: Edits) -> T:
        key, result = self._recalled
        if key != (question := (form, _question(edits.seen))):
            result = nothing
            with self.guard("Recall"):
                asked = "\n".join(t.text for t in latest_exchange(edits.seen) if t.role == "user")
                result = form(self._recollect(asked, edits), asked, self.budget)
            self._recalled = (question, result)
        return cast(T, result)

    def _recollect(self, asked: str, edits: Edits) -> Recollection:
        look_up = partial(
            recollect, self.memory, asked, conversation_id=self.conversation_id, exclude=edits.seen
        )
        found = look_up()
        # All chats that have no id share one conversation, so a place in it proves nothing.
        if self.conversation_id == _UNNAMED or not edits.likely(found):
            return found
        replaced = attempt(self.memory, partial(edits.apply, self.metadata), False)
        return look_up() if replaced else found

    def _labelled(self, turn: Turn) -> Turn:
        if not self.metadata:
            return turn
        return replace(turn, metadata={**self.metadata, **(turn.metadata or {})})

    def _refusal(self, turn: Turn) -> InvalidInput | None:
        try:
            self.memory.record([turn], self.conversation_id)
        except InvalidInput as error:
            return error
        return None


def _question(seen: Sequence[Turn]) -> object:
    """Identify the latest user turn: by its id or, if it has none, by its place."""
    for place in reversed(range(len(seen))):
        if seen[place].role == "user":
            return seen[place].id or place, seen[place].text
    return ()


def _named(turns: Iterable[Turn], run_id: str) -> list[Turn]:
    occurrences: Counter[str] = Counter()
    named = []
    for turn in turns:
        if turn.id is None:
            said = seed(run_id, turn.role, turn.speaker, turn.text)
            occurrences[said] += 1
            turn = replace(turn, id=seed(said, occurrences[said]))
        named.append(turn)
    return named


def _conversation(value: Id | None) -> str:
    """Accept any id that the framework did, since a refusal would lose the conversation."""
    name = "" if value is None else str(value)
    try:
        return limits.check_id("conversation_id", name)
    except InvalidInput:
        return seed(name) if name.strip() else _UNNAMED

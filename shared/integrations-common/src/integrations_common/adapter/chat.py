"""One user's conversation, as an adapter drives it: recall, recording and the tools."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from uuid import UUID

from integrations_common import tools
from integrations_common._runtime import faults
from integrations_common._runtime.twins import threaded
from integrations_common.adapter.messages import latest_exchange
from integrations_common.contract import limits
from integrations_common.contract.defaults import CONTEXT_TOKENS
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Turn
from integrations_common.memory import Memory

Id = str | int | UUID
NOT_STORED = "That was not stored: memory failed or refused it."


class Chat:
    """One user in one conversation. Keep it for a run, or for as long as the agent is that user's.

    It holds the latest recall and nothing else. Under `on_error="fallback"` no call raises.
    """

    def __init__(
        self, memory: Memory, conversation_id: Id | None = None, budget: int = CONTEXT_TOKENS
    ) -> None:
        self.memory = memory
        self.conversation_id = _conversation(conversation_id)
        self.budget = budget
        self._recalled: tuple[object, str] = (None, "")

    @contextmanager
    def guard(self, operation: str) -> Iterator[None]:
        """Apply `on_error` to your own work. Never wrap the framework's handler in it."""
        if self.memory.on_error == "raise":
            yield
        else:
            with faults.guard(operation):
                yield

    def recall(self, seen: Sequence[Turn]) -> str:
        """Return the block for the user's latest words in `seen`, or `""`.

        `seen` is what the model is about to read, and none of it is recalled. The backend is asked
        once for each user turn, even if it fails, however many model calls that turn takes.
        """
        key, block = self._recalled
        if key != (question := _question(seen)):
            block = ""
            with self.guard("Recall"):
                asked = "\n".join(t.text for t in latest_exchange(seen) if t.role == "user")
                block = self.memory.context(
                    asked, self.budget, conversation_id=self.conversation_id, exclude=seen
                )
            self._recalled = (question, block)
        return block

    async def arecall(self, seen: Sequence[Turn]) -> str:
        key, block = self._recalled
        return block if key == _question(seen) else await threaded(self.recall)(seen)

    def record(self, turns: Iterable[Turn], run_id: str | None = None) -> None:
        """Store the turns. One that is refused, say for its size, does not take the rest with it.

        A turn with an id is stored once. One without gets an id from `run_id`: under the same
        `run_id` it is a replay, and under another, or none, it is a real repeat.
        """
        with self.guard("Recording"):
            named = _named(turns, run_id or secrets.token_hex(16))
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
            return tools.store(self.memory, content)
        return NOT_STORED

    arecord = threaded(record)
    asearch = threaded(search)
    astore = threaded(store)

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
        return seed(name) if name.strip() else "default"

"""What every framework adapter needs: its settings, the run's user, recall, recording and tools.

adapter = Adapter(backend, user_id=user_id, **options)   # once, with the agent
chat = adapter.chat(run_context, conversation_id)        # once a run
block = chat.recall(turns_that_the_model_sees)           # before each model call
chat.record(new_turns)                                   # once the answer is there
"""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypedDict, TypeVar, Unpack
from uuid import UUID

from integrations_common import faults, limits, tools
from integrations_common.backend import Backend
from integrations_common.errors import ConfigurationError, InvalidInput
from integrations_common.memory import CONTEXT_TOKENS, Memory, check_options
from integrations_common.registry import connect
from integrations_common.seeds import seed
from integrations_common.text import text_of
from integrations_common.threads import threaded
from integrations_common.types import OnError, Role, Turn

Id = str | int | UUID
Who = Id | Callable[[Any], Id | None] | None
"""A fixed id, or a function that finds it in the run's context."""

NOT_STORED = "That was not stored: memory failed or refused it."


class _HasRole(Protocol):
    @property
    def role(self) -> str: ...


_Said = TypeVar("_Said", bound=_HasRole)


class Options(TypedDict, total=False):
    """The settings that every adapter takes. All but the first three are `Memory`'s."""

    user_id: Who
    tenant_id: Who
    budget: int
    on_error: OnError
    facts_only: bool
    redact: bool
    recall_timeout: float
    outbox: Path | None


class Adapter:
    """Checked settings. It keeps nothing of any run, so one serves all users and threads.

    A run's user is the `user_id` attribute or key of its context. A fixed `user_id` serves the
    runs whose context has no such field, and a function replaces that look-up. So for `tenant_id`,
    where a field that is None counts as none. Where a framework has a second place that can name
    them, pass it as `also`.

    Args:
        backend: A URL or a `Backend`, as for `Memory`.
        fix: The sentence that tells this framework's user how to name a run's user.

    Raises:
        ConfigurationError: A setting is wrong.
    """

    def __init__(
        self,
        backend: str | Backend | None = None,
        fix: str = "Pass user_id=...",
        /,
        **options: Unpack[Options],
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise ConfigurationError(
                f"Unknown option {min(unknown)!r}. Known: {', '.join(Options.__annotations__)}."
            )
        self.backend = connect(backend)
        self.on_error = options.get("on_error", "fallback")
        self.budget = options.pop("budget", CONTEXT_TOKENS)
        if isinstance(self.budget, bool) or not isinstance(self.budget, int) or self.budget < 1:
            raise ConfigurationError(f"budget is a number of tokens; got {self.budget!r}.")
        self._fix = fix
        self._user = options.pop("user_id", None)
        self._tenant = options.pop("tenant_id", None)
        self._options: dict[str, Any] = dict(options)
        check_options(self.backend, **self._options)
        for name, who in (("user_id", self._user), ("tenant_id", self._tenant)):
            if who is not None and not callable(who):
                limits.check_id(name, _plain(who), ConfigurationError)
        if self._user is not None and not callable(self._user) and not callable(self._tenant):
            self.memory()  # the backend may serve some users only

    def memory(self, context: object = None, also: object = None) -> Memory:
        """Return the memory of the run's user. A run without one raises, whatever `on_error` is."""
        user = _chosen("user_id", self._user, context, also)
        if user is None:
            raise ConfigurationError(
                f"This run has no user_id, so its memories would belong to nobody. {self._fix}"
            )
        tenant = _chosen("tenant_id", self._tenant, context, also)
        if tenant is None and not callable(self._tenant):
            tenant = _plain(self._tenant)  # or a field left at None would join two tenants' users
        return Memory(user, self.backend, tenant_id=tenant, **self._options)

    def chat(
        self, context: object = None, conversation_id: Id | None = None, also: object = None
    ) -> "Chat":
        return Chat(self.memory(context, also), conversation_id, self.budget)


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


def turn_of(role: Role, content: object, key: str | None = None) -> Turn:
    """Return a message as a turn. `content` is text, a list of parts, or None.

    `key` is the framework's id for the message. The turn's id covers the text as well, because
    frameworks let a message be edited under its old id.
    """
    text = text_of(content)
    return Turn(role, text, seed(key, role, text) if key else None)


TOOL_TURN = Turn("tool", "")
"""Stands for a tool's result in a list of turns. It is blank, and so is never stored."""


def latest_exchange(turns: Sequence[_Said]) -> Sequence[_Said]:
    """Return the user's latest turns and all that follows them: what a whole history adds."""
    end = len(turns)
    while end and turns[end - 1].role != "user":
        end -= 1
    return turns[end - len(unanswered(turns[:end])) :]


def unanswered(turns: Sequence[_Said]) -> Sequence[_Said]:
    """Return the turns at the end that neither the model nor a tool has followed."""
    start = len(turns)
    while start and turns[start - 1].role in ("user", "system"):
        start -= 1
    return turns[start:]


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


def _chosen(name: str, setting: Who, context: object, also: object) -> Any:
    if callable(setting):
        return _plain(setting(context))
    fields = [
        place.get(name, ...) if isinstance(place, Mapping) else getattr(place, name, ...)
        for place in (context, also)
    ]
    # A field that is there but None stays None: a guest must not become the fixed user.
    given = [value for value in fields if value is not ...] or [setting]
    return _plain(next((value for value in given if value is not None), None))


def _plain(value: object) -> Any:
    """Spell a database key as text. `Memory` refuses whatever else is no string."""
    return str(value) if isinstance(value, int | UUID) and not isinstance(value, bool) else value


def _conversation(value: Id | None) -> str:
    """Accept any id that the framework did, since a refusal would lose the conversation."""
    name = "" if value is None else str(value)
    try:
        return limits.check_id("conversation_id", name)
    except InvalidInput:
        return seed(name) if name.strip() else "default"

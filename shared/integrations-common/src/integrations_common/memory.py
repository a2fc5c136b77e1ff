"""`Memory`: one user's long-term memory, on any backend."""

import itertools
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

from integrations_common import intake, limits
from integrations_common.backend import Backend
from integrations_common.breaker import CircuitOpen
from integrations_common.context import compose
from integrations_common.courier import Courier
from integrations_common.errors import BackendUnavailable, ConfigurationError, InvalidInput
from integrations_common.faults import report
from integrations_common.link import Link
from integrations_common.registry import connect
from integrations_common.threads import seconds_until, threaded
from integrations_common.types import (
    Batch,
    Compaction,
    Conversation,
    Entry,
    Fact,
    Hit,
    OnError,
    Persona,
    Query,
    Recollection,
    Scene,
    Scope,
    Source,
    Turn,
)

T = TypeVar("T")

RECALL_SECONDS = 1.2
CONTEXT_TOKENS = 1000
_WRITE_SECONDS = 10.0
CONTEXT_HITS = 12
_RESTORE_ENTRIES = 500


class Memory:
    """One user's memory. Cheap to make, and safe to share between threads.

    Each call has an awaitable twin with an `a` in front: `arecord`, `arecall` and so on.

    Args:
        user_id: Whose memory it is.
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        tenant_id: With `user_id`, part of the boundary: two tenants' `alice` are two people.
        on_error: Whether a turn that could not be written is logged (`fallback`) or raised.
        facts_only: Keep the facts in the user's turns, and never the turns.
        redact: Mask keys, tokens, passwords and card numbers before they are stored or sent.
        recall_timeout: The seconds after which `recall` and `context` give up.
        outbox: The file where writes wait for the backend, in place of the backend's choice.

    Raises:
        ConfigurationError: An argument, the URL or the file behind it is wrong.
    """

    def __init__(
        self,
        user_id: str,
        backend: str | Backend | None = None,
        *,
        tenant_id: str | None = None,
        on_error: OnError = "fallback",
        facts_only: bool = False,
        redact: bool = True,
        recall_timeout: float = RECALL_SECONDS,
        outbox: Path | None = None,
    ) -> None:
        limits.check_id("user_id", user_id, ConfigurationError)
        if tenant_id is not None:
            limits.check_id("tenant_id", tenant_id, ConfigurationError)
        self.scope = Scope(user_id, tenant_id)
        self.on_error = on_error
        self.facts_only = facts_only
        self.redact = redact
        self.recall_timeout = recall_timeout
        self.backend = connect(backend)
        self.backend.admit(self.scope)
        check_options(self.backend, on_error, facts_only, redact, recall_timeout, outbox)
        self.outbox = Path(outbox).absolute() if outbox else self.backend.outbox_file()
        self._link = Link.to(self.backend)
        self._by_outbox = facts_only or self.backend.queued
        # Opening the outbox also resumes what an earlier process left in it.
        opener = self._link.courier if self._by_outbox else self._link.courier_if_used
        self._courier: Courier | None = opener(self.outbox)

    def record(self, turns: Iterable[Turn], conversation_id: str = "default") -> int:
        """Store turns durably, and return how many were new (or queued, if they go by the outbox).

        Indexing and distilling follow in the background. Blank turns are passed over.

        Raises:
            InvalidInput: A turn is past a limit, or reuses an id. None of the batch is stored.
            BackendError: Only under `on_error="raise"`: the turns were not written.
        """
        given = intake.listed(turns, Turn)
        batch = Batch(conversation_id, given, datetime.now(UTC), self.facts_only)
        batch = intake.admit_batch(batch, self.redact)
        try:
            return self._write(batch) if batch.turns else 0
        except Exception as error:
            if self.on_error == "raise" or isinstance(error, InvalidInput):
                raise
            report(f"{len(batch.turns)} turn(s) were not stored", error)
            return 0

    def flush(self, timeout: float | None = None, *, retry_refused: bool = False) -> None:
        """Wait until all that this user recorded is searchable and distilled, or delivered.

        Work that needs a missing model or a failing LLM stays queued, and is not waited for.

        Raises:
            DeadlineExceeded: `timeout` ran out or, with none, a service took nothing for 30 s.
        """
        if not isinstance(timeout, int | float | None):
            raise InvalidInput(f"timeout is a number of seconds; got {timeout!r}.")
        deadline = time.monotonic() + (timeout or 0)
        if courier := self._used_courier():
            if retry_refused:
                courier.requeue(self.scope)
            courier.deliver(self.scope, timeout, patient=True)
            courier.scrub()
            if self.on_error == "raise":
                courier.raise_refusal(self.scope)
        self.backend.flush(self.scope, None if timeout is None else seconds_until(deadline))

    def search(self, query: str, limit: int = 10) -> list[Hit]:
        """Like `recall`, but a failure raises, so that it can be told from finding nothing."""
        asked = intake.admit_query(Query(query, limit), self.redact)
        if not asked.text or not limit:
            return []
        return self._read(lambda deadline: self.backend.recall(self.scope, asked, deadline))

    def recall(self, query: str, limit: int = 10) -> list[Hit]:
        """Return what bears on the query, best first. A failure is logged, and gives `[]`."""
        return self._or(list[Hit](), lambda: self.search(query, limit))

    def context(
        self,
        query: str,
        budget: int = CONTEXT_TOKENS,
        *,
        limit: int = CONTEXT_HITS,
        conversation_id: str | None = None,
        exclude: Iterable[Turn] = (),
    ) -> str:
        """Return one escaped, dated block of at most `budget` tokens, or `""`.

        `exclude` is what the model already sees of `conversation_id`, the turn that it is
        answering included. A failure is logged, and gives `""`.
        """
        limits.check_count("budget", budget)
        found = self.recollect(query, limit, conversation_id=conversation_id, exclude=exclude)
        return compose(found, query, budget)

    def recollect(
        self,
        query: str,
        limit: int = CONTEXT_HITS,
        *,
        conversation_id: str | None = None,
        exclude: Iterable[Turn] = (),
    ) -> Recollection:
        """Return what `context` is made from, for a framework that has a block of its own."""
        seen = intake.listed(exclude, Turn)
        ids = frozenset(turn.id for turn in seen if turn.id) if conversation_id else frozenset()
        asked = intake.admit_query(Query(query, limit, conversation_id, ids), self.redact)
        ask = partial(self.backend.recollect, self.scope, asked)
        return _unseen(self._or(Recollection(), lambda: self._read(ask)), asked, seen)

    def attempt(self, read: Callable[[], T], default: T, timeout: float | None = None) -> T:
        """Give another read, such as `compaction`, the budget and the fallback of a recall."""
        seconds = self.recall_timeout if timeout is None else timeout
        return self._or(default, lambda: self._link.within(seconds, lambda _: read()))

    def facts(self, *, include_superseded: bool = False) -> list[Fact]:
        """Return the facts that hold now, oldest first."""
        return self._current("facts").facts(self.scope, include_superseded)

    def history(self, conversation_id: str = "default") -> list[Turn]:
        """Return a conversation's turns in the order in which they were recorded."""
        limits.check_id("conversation_id", conversation_id)
        return self._current("history").history(self.scope, conversation_id)

    def queued(self, conversation_id: str = "default") -> list[Turn]:
        """Return a conversation's turns that are still in the outbox, waiting or set aside."""
        courier = self._used_courier()
        return courier.queued(self.scope, conversation_id) if courier else []

    def conversations(self) -> list[Conversation]:
        return self._current("conversations").conversations(self.scope)

    def persona(self) -> Persona:
        """Return the short standing profile that opens `context`."""
        return self._current("persona").persona(self.scope)

    def scenes(self) -> list[Scene]:
        """Return facts and turns grouped by topic, the most recent first."""
        return self._current("scenes").scenes(self.scope)

    def compaction(
        self, conversation_id: str = "default", budget: int = CONTEXT_TOKENS, *, keep: int = 0
    ) -> Compaction:
        """Return all but a conversation's last `keep` turns as a block of `budget` tokens."""
        limits.check_id("conversation_id", conversation_id)
        limits.check_count("budget", budget)
        limits.check_count("keep", keep)
        return self.backend.compaction(self.scope, conversation_id, budget, keep)

    def remember(
        self,
        text: str,
        speaker: str | None = None,
        *,
        source: Source | None = None,
        at: datetime | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Fact:
        """Store `text` as a fact: the user's own, or the finding of the agent named `speaker`.

        If `speaker` names a person and no agent, pass `source="user"`.
        """
        relayed = source == "agent" if source else speaker not in (None, "user")
        at = at or datetime.now(UTC)
        note = Turn("user", text, secrets.token_hex(16), speaker, at, metadata, relayed)
        note = intake.admit(note, self.redact)
        if not note.text.strip():
            raise InvalidInput("There is nothing to remember: the text is blank.")
        return self.backend.remember(self.scope, note)

    def forget(self, id: str, conversation_id: str | None = None) -> bool:
        """Delete a fact or a turn with all that came of it, and say whether there was one.

        `id` is a hit's, a fact's, or your own `Turn.id`; the last needs `conversation_id` if two
        conversations use it. The text leaves the file's bytes by the next `flush`.
        """
        limits.check_id("id", id)
        courier = self._used_courier() if self.backend.supports("forget") else None
        purged = bool(courier and courier.purge_turn(self.scope, id, conversation_id))
        # A queued restatement is delivered first, or it would bring the fact back.
        return self._current("forget").forget(self.scope, id, conversation_id) or purged

    def erase(self) -> None:
        """Delete all that is kept or queued for this user."""
        if courier := self._used_courier():
            courier.purge(self.scope)
            courier.scrub()
        self.backend.erase(self.scope)

    def export(self) -> Iterator[Entry]:
        """Yield all that is kept for this user, for `restore`."""
        return self._current("export").export(self.scope)

    def restore(self, entries: Iterable[Entry]) -> int:
        """Store an export's entries as they were, and return how many were new."""
        admitted = (intake.admit_entry(entry, self.redact, self.facts_only) for entry in entries)
        added = 0
        while some := list(itertools.islice(admitted, _RESTORE_ENTRIES)):
            added += self.backend.restore(self.scope, some)
        return added

    def receive(self, batch: Batch) -> int:
        """`record` for a server: straight to the backend, so that only a commit is acknowledged."""
        batch = intake.admit_batch(batch, self.redact)
        return self.backend.record(self.scope, batch) if batch.turns else 0

    def answer(self, query: Query, *, standing: bool = False) -> Recollection:
        """`search` for a server: on the caller's thread, with no breaker for one client to open."""
        asked = intake.admit_query(query, self.redact)
        deadline = time.monotonic() + self.recall_timeout
        if standing:
            return self.backend.recollect(self.scope, asked, deadline)
        hits = (
            self.backend.recall(self.scope, asked, deadline) if asked.text and asked.limit else []
        )
        return Recollection(hits=tuple(hits))

    def close(self) -> None:
        """Do nothing: writes are already durable, and other objects share the backend.

        `memory.backend.close()` lets go of the files and connections themselves.
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({self.scope}, {self.backend.name})"

    arecord = threaded(record)
    aflush = threaded(flush)
    asearch = threaded(search)
    arecall = threaded(recall)
    acontext = threaded(context)
    afacts = threaded(facts)
    ahistory = threaded(history)
    aconversations = threaded(conversations)
    apersona = threaded(persona)
    ascenes = threaded(scenes)
    acompaction = threaded(compaction)
    aremember = threaded(remember)
    aforget = threaded(forget)
    aerase = threaded(erase)
    arestore = threaded(restore)
    aclose = threaded(close)

    async def aexport(self) -> list[Entry]:
        return await threaded(lambda: list(self.export()))()

    def _write(self, batch: Batch) -> int:
        if not self._by_outbox and not (self._courier and self._courier.is_in_the_way(self.scope)):
            try:
                return self.backend.record(self.scope, batch)
            except BackendUnavailable as error:
                if self.on_error == "raise":
                    raise
                self._link.log.failed(f"Turns for {self.backend.name} go to the outbox", error)
        courier = self._courier = self._link.courier(self.outbox)
        count = courier.send(self.scope, batch)
        if self.on_error == "raise":
            courier.deliver(self.scope, _WRITE_SECONDS, patient=False)
            courier.raise_refusal(self.scope)
        return count

    def _read(self, call: Callable[[float], T]) -> T:
        def caught_up(deadline: float) -> T:
            if self._courier:
                self._courier.catch_up(self.scope, deadline - self.recall_timeout / 3)
            return call(deadline)

        return self._link.within(self.recall_timeout, caught_up)

    def _or(self, default: T, read: Callable[[], T]) -> T:
        what = f"Recall from {self.backend.name} failed, so the agent goes on without memory"
        try:
            result = read()
        except InvalidInput:
            raise
        except CircuitOpen:  # its cause is already in the log
            return default
        except Exception as error:  # noqa: BLE001 - a recall never breaks the agent's step
            self._link.log.failed(what, error)
            return default
        self._link.log.succeeded(what)
        return result

    def _used_courier(self) -> Courier | None:
        self._courier = self._courier or self._link.courier_if_used(self.outbox)
        return self._courier

    def _current(self, call: str) -> Backend:
        """Return the backend once it has this user's queued turns, so that no listing is short."""
        if self.backend.supports(call) and (courier := self._used_courier()):
            courier.deliver(self.scope, None, patient=False)
        return self.backend


def check_options(
    backend: Backend,
    on_error: OnError = "fallback",
    facts_only: bool = False,
    redact: bool = True,
    recall_timeout: float = RECALL_SECONDS,
    outbox: Path | None = None,
) -> None:
    """Check `Memory`'s options, which an adapter must do before it has a user."""
    if on_error not in get_args(OnError):
        raise ConfigurationError(f"on_error is 'fallback' or 'raise'; got {on_error!r}.")
    if not isinstance(recall_timeout, int | float) or not 0 < recall_timeout <= 3600:
        raise ConfigurationError(f"recall_timeout is 0 to 3600 s; got {recall_timeout!r}.")
    if not isinstance(facts_only, bool) or not isinstance(redact, bool):
        raise ConfigurationError("facts_only and redact are each True or False.")
    if facts_only and not backend.keeps_facts_only:
        raise ConfigurationError(f"{backend.name} cannot keep facts without their turns.")
    if outbox and Path(outbox).is_dir():
        raise ConfigurationError(f"outbox names a file; {outbox} is a folder.")


def _unseen(found: Recollection, query: Query, seen: tuple[Turn, ...]) -> Recollection:
    texts = {turn.text for turn in seen}
    # A turn with no id is known by its words. Not the question: "do I like jazz" holds a fact's.
    earlier = "\n".join(turn.text for turn in seen[:-1] if turn.id is None)

    def is_new(memory: Hit | Fact) -> bool:
        here = memory.conversation_id == query.conversation_id and (
            memory.turn_id in query.exclude or memory.text.strip("…") in earlier
        )
        return not here and memory.text not in texts

    return Recollection(tuple(filter(is_new, found.standing)), tuple(filter(is_new, found.hits)))

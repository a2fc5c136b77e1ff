"""`Memory`: one user's long-term memory, on any backend."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, get_args

from integrations_common._input import validation
from integrations_common._policy.access import Access
from integrations_common._runtime import tracing
from integrations_common._runtime.deadlines import after, seconds_until
from integrations_common._runtime.faults import report
from integrations_common._runtime.fork import fork_guard
from integrations_common._runtime.twins import threaded
from integrations_common.backends.registry import connect
from integrations_common.contract import limits
from integrations_common.contract.backend import Backend
from integrations_common.contract.defaults import CONTEXT_HITS, CONTEXT_TOKENS, RECALL_SECONDS
from integrations_common.contract.errors import ConfigurationError, InvalidInput
from integrations_common.contract.filters import Filter, When, Where, moment
from integrations_common.contract.moments import Moment, made_at
from integrations_common.contract.types import (
    ASSISTANT,
    Batch,
    Compaction,
    Conversation,
    Entry,
    Fact,
    Hit,
    OnError,
    Persona,
    Query,
    Scene,
    Scope,
    Source,
    Turn,
)

_RESTORE_ENTRIES = 500


class Memory:
    """One user's memory. Cheap to make, and safe to share between threads.

    Each call has an awaitable twin with an `a` in front: `arecord`, `arecall` and so on.

    Args:
        user_id: Whose memory it is.
        backend: A URL or a `Backend`. By default `MEMWELL_URL`, else a file in the data folder.
        tenant_id: With `user_id`, part of the boundary: two tenants' `alice` are two people.
        namespace: A part of the user's memory, such as a project. Writes go into it, and reads
            see it and what has no namespace. With none given, reads see everything.
        shared: Other users of the same tenant, such as a handbook, whose memory `recall`,
            `search` and `context` also read. Nothing is written to it or deleted from it.
        on_error: Whether a turn that could not be written is logged (`fallback`) or raised.
        facts_only: Keep the facts in the user's turns, and never the turns.
        redact: Mask keys, tokens, passwords and card numbers before they are stored or sent.
        recall_timeout: The seconds after which `recall` and `context` give up.
        outbox: The file where writes wait for the backend, in place of the backend's choice.

    Raises:
        ConfigurationError: An argument, the URL or the file behind it is wrong.
        Unsupported: The backend cannot honour `namespace` or `shared`.
    """

    def __init__(
        self,
        user_id: str,
        backend: str | Backend | None = None,
        *,
        tenant_id: str | None = None,
        namespace: str | None = None,
        shared: Iterable[str] = (),
        on_error: OnError = "fallback",
        facts_only: bool = False,
        redact: bool = True,
        recall_timeout: float = RECALL_SECONDS,
        outbox: Path | None = None,
    ) -> None:
        limits.check_id("user_id", user_id, ConfigurationError)
        if tenant_id is not None:
            limits.check_id("tenant_id", tenant_id, ConfigurationError)
        self.scope = Scope(user_id, tenant_id, namespace)
        self.shared = tuple(other for other in _shared_ids(shared) if other != user_id)
        self.on_error = on_error
        self.facts_only = facts_only
        self.redact = redact
        self.recall_timeout = recall_timeout
        self.backend = connect(backend)
        self.backend.admit(self.scope)
        options = (on_error, facts_only, redact, recall_timeout, outbox, namespace, self.shared)
        check_options(self.backend, *options)
        self.outbox = Path(outbox).absolute() if outbox else self.backend.outbox_file()
        self._access = Access(self)

    def record(self, turns: Iterable[Turn], conversation_id: str = "default") -> int:
        """Store turns durably, and return how many were new (or queued, if they go by the outbox).

        Indexing and distilling follow in the background. Blank turns are passed over.

        Raises:
            InvalidInput: A turn is past a limit, or reuses an id. None of the batch is stored.
            BackendError: Only under `on_error="raise"`: the turns were not written.
        """
        given = validation.listed(turns, Turn)
        batch = Batch(
            conversation_id, given, datetime.now(UTC), self.facts_only, self.scope.namespace
        )
        batch = validation.admit_batch(batch, self.redact)
        try:
            return self._access.write(batch) if batch.turns else 0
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
        deadline = after(timeout or 0)
        self._access.flush_outbox(timeout, retry_refused=retry_refused)
        self.backend.flush(self.scope, None if timeout is None else seconds_until(deadline))

    def search(
        self,
        query: str,
        limit: int = 10,
        *,
        where: Where | None = None,
        since: When | None = None,
        until: When | None = None,
        now: datetime | None = None,
    ) -> list[Hit]:
        """Like `recall`, but a failure raises, so that it can be told from finding nothing."""
        wanted = self._filter(where, since, until)
        asked = Query(query, limit, now=now, filter=wanted, shared=self.shared)
        asked = validation.admit_query(asked, self.redact)
        if not asked.text or not limit:
            return []
        return self._access.search(asked)

    def recall(
        self,
        query: str,
        limit: int = 10,
        *,
        where: Where | None = None,
        since: When | None = None,
        until: When | None = None,
        now: datetime | None = None,
    ) -> list[Hit]:
        """Return what bears on the query, best first. A failure is logged, and gives `[]`.

        `now` is when the question is asked, which "yesterday" counts from. By default, the clock.
        `where` matches metadata, as in `{"product": "billing", "tier": {"gte": 2}}`, and `since`
        and `until` bound the date. They apply before ranking, so they never hide a match.
        """
        self._filter(where, since, until)  # here, since a backend that cannot filter must raise
        search = partial(self.search, query, limit, where=where, since=since, until=until, now=now)
        return self._access.read_or_default(search, list[Hit]())

    def context(
        self,
        query: str,
        budget: int = CONTEXT_TOKENS,
        *,
        limit: int = CONTEXT_HITS,
        conversation_id: str | None = None,
        exclude: Iterable[Turn] = (),
        where: Where | None = None,
        since: When | None = None,
        until: When | None = None,
        now: datetime | None = None,
    ) -> str:
        """Return one escaped, dated block of at most `budget` tokens, or `""`.

        `exclude` is what the model already sees of `conversation_id`, the turn that it is
        answering included. `where`, `since` and `until` are as for `recall`, and narrow the persona
        too. A failure is logged, and gives `""`.
        """
        limits.check_count("budget", budget)
        wanted = self._filter(where, since, until)
        found = self._access.recollect(query, limit, conversation_id, exclude, now, wanted)
        with fork_guard:  # imported here, to keep the start short
            from integrations_common.prompt.compose import compose
        return compose(found, query, budget, now)

    def facts(
        self,
        *,
        include_superseded: bool = False,
        include_withheld: bool = False,
        where: Where | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> list[Fact]:
        """Return the facts that hold now, oldest first. The filters are as for `recall`."""
        wanted = self._filter(where, since, until)
        backend = self._access.backend_after_delivery("facts")
        if wanted is None:
            found = backend.facts(self.scope, include_superseded)
        else:
            found = backend.matching_facts(self.scope, wanted)
            found = [fact for fact in found if include_superseded or fact.superseded_at is None]
        if include_withheld:
            found += backend.withheld_facts(self.scope, wanted)
            found.sort(key=lambda fact: fact.at or datetime.min.replace(tzinfo=UTC))
        return found

    def get(self, id: str) -> Fact:
        """Return a fact of any status. This and the corrections raise `NotFound` for a wrong id."""
        return self._for_fact("get", id).get(self.scope, id)

    @tracing.traced
    def update(self, id: str, text: str, *, source: Source | None = None) -> Fact:
        """Reword a fact. History keeps the old wording, and no other read gives it.

        With `source="assistant"`, the new wording counts as the assistant's note.
        """
        text = validation.admit(Turn("user", text), self.redact).text.strip()
        if not text:
            raise InvalidInput("The new wording is blank. To delete a fact, use `forget`.")
        return self._for_fact("update", id).update(self.scope, id, text, source)

    @tracing.traced
    def pin(self, id: str) -> Fact:
        """Keep a fact in the persona. It is reinstated too."""
        return self._for_fact("pin", id).pin(self.scope, id)

    @tracing.traced
    def unpin(self, id: str) -> Fact:
        """Keep a fact out of the persona. It is still recalled."""
        return self._for_fact("unpin", id).unpin(self.scope, id)

    @tracing.traced
    def reinstate(self, id: str) -> Fact:
        """Make an ended, withheld or demoted fact hold again, whatever is said later."""
        return self._for_fact("reinstate", id).reinstate(self.scope, id)

    @tracing.traced
    def withhold(self, id: str) -> None:
        """Keep a fact or a hit out of every read but `history` and `export`, deleting nothing."""
        self._for_fact("withhold", id).withhold(self.scope, id)

    def history(self, conversation_id: str = "default") -> list[Turn]:
        """Return a conversation's turns in the order in which they were recorded."""
        limits.check_id("conversation_id", conversation_id)
        return self._access.backend_after_delivery("history").history(self.scope, conversation_id)

    def conversations(self) -> list[Conversation]:
        return self._access.backend_after_delivery("conversations").conversations(self.scope)

    def persona(self) -> Persona:
        """Return the short standing profile that opens `context`."""
        return self._access.backend_after_delivery("persona").persona(self.scope)

    def scenes(self) -> list[Scene]:
        """Return facts and turns grouped by topic, the most recent first."""
        return self._access.backend_after_delivery("scenes").scenes(self.scope)

    def compaction(
        self, conversation_id: str = "default", budget: int = CONTEXT_TOKENS, *, keep: int = 0
    ) -> Compaction:
        """Return all but a conversation's last `keep` turns as a block of `budget` tokens."""
        limits.check_id("conversation_id", conversation_id)
        limits.check_count("budget", budget)
        limits.check_count("keep", keep)
        return self.backend.compaction(self.scope, conversation_id, budget, keep)

    @tracing.traced
    def remember(
        self,
        text: str,
        speaker: str | None = None,
        *,
        source: Source | None = None,
        at: datetime | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: When | None = None,
    ) -> Fact:
        """Store `text` as a fact: the user's own, or the finding of the agent named `speaker`.

        If `speaker` names a person and no agent, pass `source="user"`. What a model stores
        through a tool has `source="assistant"`. From `expires_at` on, the
        fact is in no listing, hit or block.
        """
        if source not in (None, *get_args(Source)):
            raise InvalidInput(f"source is 'user', 'agent' or 'assistant'; got {source!r}.")
        speaker = ASSISTANT if source == "assistant" else speaker
        relayed = source != "user" if source else speaker not in (None, "user")
        at = at or datetime.now(UTC)
        note = Turn("user", text, secrets.token_hex(16), speaker, at, metadata, relayed)
        note = validation.admit(note, self.redact)
        if not note.text.strip():
            raise InvalidInput("There is nothing to remember: the text is blank.")
        if expires_at is None:
            fact = self.backend.remember(self.scope, note)
        else:
            fact = self.backend.remember_until(self.scope, note, moment("expires_at", expires_at))
        tracing.note(id=fact.id)
        return fact

    @tracing.traced
    def forget(self, id: str, conversation_id: str | None = None) -> bool:
        """Delete a fact or a turn with all that came of it, and say whether there was one.

        `id` is a hit's, a fact's, or your own `Turn.id`; the last needs `conversation_id` if two
        conversations use it. The text leaves the file's bytes by the next `flush`.
        """
        tracing.note(id=limits.check_id("id", id))
        purged = self.backend.supports("forget") and self._access.forget_queued(id, conversation_id)
        # A queued restatement is delivered first, or it would bring the fact back.
        return (
            self._access.backend_after_delivery("forget").forget(self.scope, id, conversation_id)
            or purged
        )

    @tracing.traced
    def forget_conversation(self, conversation_id: str) -> bool:
        """Delete a conversation's turns with all that came of them, and say whether it had any."""
        limits.check_id("conversation_id", conversation_id)
        able = self.backend.supports("forget_conversation")
        purged = able and self._access.forget_queued(None, conversation_id)
        backend = self._access.backend_after_delivery("forget_conversation")
        return backend.forget_conversation(self.scope, conversation_id) or purged

    @tracing.traced
    def erase(self) -> None:
        """Delete all that is kept or queued for this user, in every namespace.

        Writes that were made earlier and are still on their way, from any machine, are not stored.
        """
        try:
            self._access.purge()
        finally:  # a locked outbox must not keep the store from being erased
            self.backend.erase(self.scope)

    def export(self) -> Iterator[Entry]:
        """Yield all that is kept for this user, in every namespace, for `restore`."""
        return self._access.backend_after_delivery("export").export(self.scope)

    @tracing.traced
    def restore(self, entries: Iterable[Entry]) -> int:
        """Store an export's entries as they were, and return how many were new.

        What the export has forgotten is deleted here too. Like `export`, it covers every namespace.

        Raises:
            InvalidInput: An entry is malformed, or its id is taken. None of the entries is stored.
        """
        with made_at(Moment.of_call()):
            admitted = validation.admit_export(entries, self.redact, self.facts_only)
            if len(admitted) > _RESTORE_ENTRIES:  # or a refusal would leave the first parts stored
                self.backend.check_restore(self.scope, admitted)
            return sum(
                self.backend.restore(self.scope, admitted[start : start + _RESTORE_ENTRIES])
                for start in range(0, len(admitted), _RESTORE_ENTRIES)
            )

    def close(self) -> None:
        """Do nothing: writes are already durable, and other objects share the backend.

        `memory.backend.close()` lets go of the files and connections themselves.
        """

    def _for_fact(self, call: str, id: str) -> Backend:
        tracing.note(id=limits.check_id("id", id))
        return self._access.backend_after_delivery(call)

    def _filter(self, where: Where | None, since: When | None, until: When | None) -> Filter | None:
        wanted = Filter.of(where, since, until)
        if wanted and not self.backend.supports("filter"):
            raise self.backend.cannot("filter by `where`, `since` or `until`")
        return wanted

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
    aget = threaded(get)
    aupdate = threaded(update)
    apin = threaded(pin)
    aunpin = threaded(unpin)
    areinstate = threaded(reinstate)
    awithhold = threaded(withhold)
    ahistory = threaded(history)
    aconversations = threaded(conversations)
    apersona = threaded(persona)
    ascenes = threaded(scenes)
    acompaction = threaded(compaction)
    aremember = threaded(remember)
    aforget = threaded(forget)
    aforget_conversation = threaded(forget_conversation)
    aerase = threaded(erase)
    arestore = threaded(restore)
    aclose = threaded(close)

    async def aexport(self) -> list[Entry]:
        return await threaded(lambda: list(self.export()))()


def check_options(
    backend: Backend,
    on_error: OnError = "fallback",
    facts_only: bool = False,
    redact: bool = True,
    recall_timeout: float = RECALL_SECONDS,
    outbox: Path | None = None,
    namespace: str | None = None,
    shared: Iterable[str] = (),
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
    if namespace is not None:
        limits.check_id("namespace", namespace, ConfigurationError)
        if not backend.supports("namespace"):
            raise backend.cannot("keep namespaces apart")
    if _shared_ids(shared) and not backend.supports("shared"):
        raise backend.cannot("read shared memories")


def _shared_ids(shared: Iterable[str]) -> tuple[str, ...]:
    if isinstance(shared, str) or not isinstance(shared, Iterable):
        raise ConfigurationError(f"shared is a list of user ids; got {shared!r}.")
    ids = {limits.check_id("A shared user's id", id, ConfigurationError): None for id in shared}
    if len(ids) > limits.SHARED_MEMORIES:
        raise ConfigurationError(f"shared names at most {limits.SHARED_MEMORIES} users.")
    return tuple(ids)

"""The contract between `Memory` and whatever keeps the memories."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from integrations_common.contract.defaults import default_outbox
from integrations_common.contract.errors import Unsupported
from integrations_common.contract.filters import Filter
from integrations_common.contract.types import (
    Batch,
    Compaction,
    Conversation,
    Entry,
    Fact,
    Hit,
    Persona,
    Query,
    Recollection,
    Scene,
    Scope,
    Source,
    Turn,
    UserPage,
)


@runtime_checkable
class Backend(Protocol):
    """Subclass it, and override what your store can do; the rest raises `Unsupported`.

    Any thread may call any method. Text arrives checked and redacted. An unknown user has no
    memories, which is no error. A failure raises `BackendUnavailable` if a retry may work and
    `Refused` if not, and is never passed off as an empty result.
    """

    name: str
    """Which backend this is, for logs. It holds no credential."""

    destination: str
    """Identifies the service and account. A queued write goes only to its own destination."""

    remote: bool = True
    """True if the backend is reached over a network, so that the circuit breaker applies."""

    queued: bool = True
    """True if all writes go through the outbox. If False, only those that fail do."""

    deduplicates: bool = False
    """True if the backend itself skips turns that it already has, using `ids.new_turns`.

    If False, the outbox skips them, and sends the other turns one at a time.
    """

    keeps_facts_only: bool = False
    """True if the backend supports `Batch.facts_only`."""

    honours: frozenset[str] = frozenset()
    """Which of "namespace", "shared" and "filter" it honours. `Memory` refuses the others.

    With "namespace", a read gives only what is in `Scope.namespace` or in none, and a note goes
    into it. `erase`, `export` and `restore` still cover the whole user.
    """

    def admit(self, scope: Scope) -> None:
        """Raise `ConfigurationError` if this user cannot be served. It must be quick."""
        return

    def record(self, scope: Scope, batch: Batch) -> int:
        """Store the turns durably, and return how many were new."""

    def recall(self, scope: Scope, query: Query, deadline: float) -> list[Hit]:
        """Return the hits, best first. The caller gives up at `deadline` (`time.monotonic`)."""

    def recollect(self, scope: Scope, query: Query, deadline: float) -> Recollection:
        """Return the persona's facts together with the hits."""
        hits = self.recall(scope, query, deadline)
        standing = self.persona(scope).facts if self.supports("persona") else ()
        return Recollection(standing, tuple(hits))

    def flush(self, scope: Scope, timeout: float | None) -> None:
        """Wait until what was stored is searchable, as far as this backend can tell."""
        return

    def facts(self, scope: Scope, include_superseded: bool) -> list[Fact]:
        raise self.cannot("list facts")

    def matching_facts(self, scope: Scope, filter: Filter) -> list[Fact]:
        """Return the facts, current or ended, that were stated in a turn matching `filter`.

        Each fact is described by its matching statements alone.
        """
        raise self.cannot("filter facts")

    def withheld_facts(self, scope: Scope, filter: Filter | None) -> list[Fact]:
        """Return the facts that were taken back or demoted."""
        raise self.cannot("list withheld facts")

    def history(self, scope: Scope, conversation_id: str) -> list[Turn]:
        raise self.cannot("read a conversation back")

    def conversations(self, scope: Scope) -> list[Conversation]:
        raise self.cannot("list conversations")

    def persona(self, scope: Scope) -> Persona:
        raise self.cannot("give a persona")

    def scenes(self, scope: Scope) -> list[Scene]:
        raise self.cannot("list scenes")

    def compaction(self, scope: Scope, conversation_id: str, budget: int, keep: int) -> Compaction:
        """Return all but the last `keep` turns in at most `budget` tokens."""
        raise self.cannot("compact a conversation")

    def remember(self, scope: Scope, note: Turn) -> Fact:
        """Store the note's whole text as a fact. The note always has an id and a time."""
        raise self.cannot("store a fact")

    def remember_until(self, scope: Scope, note: Turn, expires_at: datetime) -> Fact:
        """Like `remember`, but no read returns the note from `expires_at` on."""
        raise self.cannot("store a fact that expires")

    def get(self, scope: Scope, id: str) -> Fact:
        """Return a fact of any status. This and the next five raise `NotFound` for a wrong id."""
        raise self.cannot("read a fact by its id")

    def update(self, scope: Scope, id: str, text: str, source: Source | None) -> Fact:
        raise self.cannot("reword a fact")

    def pin(self, scope: Scope, id: str) -> Fact:
        raise self.cannot("pin a fact")

    def unpin(self, scope: Scope, id: str) -> Fact:
        raise self.cannot("unpin a fact")

    def reinstate(self, scope: Scope, id: str) -> Fact:
        raise self.cannot("reinstate a fact")

    def withhold(self, scope: Scope, id: str) -> None:
        """Hide a fact or turn, and replies repeating it, from all reads but history and export."""
        raise self.cannot("withhold a memory")

    def forget(self, scope: Scope, id: str, conversation_id: str | None) -> bool:
        """Delete a fact or a turn and all that was derived from it. Return whether it existed."""
        raise self.cannot("delete a memory")

    def forget_conversation(self, scope: Scope, conversation_id: str) -> bool:
        """Delete its turns and all that was derived from them. Return whether there were any."""
        raise self.cannot("delete a conversation")

    def erase(self, scope: Scope) -> None:
        raise self.cannot("erase a user")

    def last_erasure(self, scope: Scope) -> tuple[str, float] | None:
        """Return an id for the user's last erasure and its age in seconds, for a server's use."""
        return None

    def export(self, scope: Scope) -> Iterator[Entry]:
        raise self.cannot("export")

    def check_restore(self, scope: Scope, entries: Sequence[Entry]) -> None:
        """Raise what `restore` would refuse these entries for, and store nothing."""
        return

    def restore(self, scope: Scope, entries: Sequence[Entry]) -> int:
        """Store exported entries as they were, and return how many were new."""
        raise self.cannot("restore an export")

    def users(
        self, tenant_id: str | None, user_id: str | None, after: str | None, limit: int
    ) -> UserPage:
        """Return a page of the users with these ids. An id of None matches any."""
        raise self.cannot("list users")

    def erase_tenant(self, tenant_id: str) -> int:
        """Erase each of the tenant's users, and return their number."""
        raise self.cannot("erase a tenant")

    def expire(self, before: datetime, tenant_id: str | None) -> int:
        """Delete older turns and notes, but not pinned facts, and return their number."""
        raise self.cannot("expire old memories")

    def waiting(self) -> list[Scope]:
        """Return the users whose background work is not done."""
        return []

    def pending(self, scope: Scope) -> int:
        """Count the user's turns that background work has not finished, for a progress bar."""
        return 0

    def status(self) -> dict[str, Any]:
        """Describe the backend's health, as JSON data. A fault goes in the list `problems`."""
        return {}

    def destinations(self, scope: Scope) -> set[str]:
        """Return each `destination` under which this user's writes reach the same store."""
        return {self.destination}

    def outbox_file(self) -> Path:
        return default_outbox()

    def close(self) -> None:
        """Let go of connections and caches. A later call opens them again."""
        return

    def supports(self, call: str) -> bool:
        """Say whether this backend has the optional call, or honours the option, of that name."""
        overridden = getattr(type(self), call, None) is not getattr(Backend, call, None)
        return overridden or call in self.honours

    def cannot(self, action: str) -> Unsupported:
        return Unsupported(f"{self.name} cannot {action}.")

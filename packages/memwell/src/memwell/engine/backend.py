"""The engine as a `Backend`."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import BackendUnavailable, Erased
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
from integrations_common.engine_support import fork_guard
from memwell import queueing
from memwell.background.scheduler import Scheduler
from memwell.engine import corrections, deletion, erasing, export, health, restoring, retention
from memwell.engine.listings import Listings
from memwell.engine.writes import Writes
from memwell.layers.cached import Layers
from memwell.models.choice import Models
from memwell.recall.searcher import ReadPersona, Searcher
from memwell.recall.shared import with_shared
from memwell.settings import Settings
from memwell.store import conversations, directory, entries, mentions, users
from memwell.store.cache import UserCache
from memwell.store.conversations import ConversationRef
from memwell.store.database import Database, to_micros
from memwell.store.sqlite import Sqlite
from memwell.store.users import owner_of

if TYPE_CHECKING:
    from memwell.engine.preview import Preview

_CATCH_UP_SECONDS = 10.0


class Engine(Backend):
    queued = False
    deduplicates = True
    keeps_facts_only = True
    honours = frozenset({"namespace", "shared", "filter"})

    def __init__(self, db: Database, settings: Settings) -> None:
        self.db = db
        self.name = db.name
        self.remote = not isinstance(db, Sqlite)
        self.destination = queueing.destination_of(db.name) if self.remote else queueing.DESTINATION
        self._outbox = queueing.outbox_of(db.path) if isinstance(db, Sqlite) else None
        self._models = Models(settings)
        self._llm = settings.llm
        self._cache = UserCache()
        self._layers = Layers(self._cache)
        self._listings = Listings(db, self._layers)
        self._writes = Writes(db, self._models.name, with_llm=settings.llm is not None)
        self._scheduler = Scheduler(
            db, self._models, self._cache, settings.llm, self._delete_expired, resident=self.remote
        )
        self._searcher = Searcher(
            db, self._models, self._cache, self._scheduler.foreground, self._scheduler.catch_up
        )

    @property
    def model_ready(self) -> bool:
        return self._models.loader.ready

    def record(self, scope: Scope, batch: Batch) -> int:
        kept = []
        if batch.facts_only:
            reader = self._models.reader()
            with fork_guard:
                from memwell.facts.facts_only import facts_in

                kept = list(facts_in(reader, batch.turns))
        with contextlib.suppress(Erased), self._writing(scope):
            return self._writes.record(scope, batch, kept)
        return 0

    def remember(self, scope: Scope, note: Turn) -> Fact:
        with self._writing(scope):
            return self._writes.remember(scope, note)

    def remember_until(self, scope: Scope, note: Turn, expires_at: datetime) -> Fact:
        with self._writing(scope):
            return self._writes.remember(scope, note, expires_at)

    def check_restore(self, scope: Scope, entries: Sequence[Entry]) -> None:
        with self.db.read() as tx:
            for entry in entries:
                restoring.stored_copy(tx, owner_of(scope), entry)

    def restore(self, scope: Scope, entries: Sequence[Entry]) -> int:
        with self._writing(scope):
            return self._writes.restore(scope, entries)

    def recall(self, scope: Scope, query: Query, deadline: float) -> list[Hit]:
        return list(self._find(scope, query, deadline).hits)

    def recollect(self, scope: Scope, query: Query, deadline: float) -> Recollection:
        return self._find(scope, query, deadline, self._layers.persona)

    def flush(self, scope: Scope, timeout: float | None) -> None:
        retention.delete_expired(self.db, owner_of(scope))
        self._scheduler.flush(
            owner_of(scope), None if timeout is None else time.monotonic() + timeout
        )

    def facts(self, scope: Scope, include_superseded: bool) -> list[Fact]:
        self._finish_leftovers(owner_of(scope))
        with self._listings.reading(scope) as tx:
            found = mentions.facts(tx, owner_of(scope))
        return [fact for fact in found if include_superseded or fact.superseded_at is None]

    def matching_facts(self, scope: Scope, filter: Filter) -> list[Fact]:
        self._finish_leftovers(owner_of(scope))
        with self._listings.reading(scope, filter) as tx:
            return mentions.facts(tx, owner_of(scope))

    def history(self, scope: Scope, conversation_id: str) -> list[Turn]:
        return self._listings.history(scope, conversation_id)

    def withheld_facts(self, scope: Scope, filter: Filter | None) -> list[Fact]:
        with self._listings.reading(scope, filter) as tx:
            found = mentions.facts(tx, owner_of(scope), withheld=True)
        return [fact for fact in found if fact.status in ("withheld", "demoted")]

    def get(self, scope: Scope, id: str) -> Fact:
        with self._listings.reading(scope) as tx:
            return corrections.get(tx, scope, id)

    def update(self, scope: Scope, id: str, text: str, source: Source | None) -> Fact:
        self._correct(scope, id, partial(corrections.update, text=text, source=source))
        self._catch_up(owner_of(scope))  # for the new wording's kind, which the persona goes by
        return self.get(scope, id)

    def pin(self, scope: Scope, id: str) -> Fact:
        return self._correct(scope, id, corrections.pin)

    def unpin(self, scope: Scope, id: str) -> Fact:
        return self._correct(scope, id, corrections.unpin)

    def reinstate(self, scope: Scope, id: str) -> Fact:
        return self._correct(scope, id, corrections.reinstate)

    def withhold(self, scope: Scope, id: str) -> None:
        self._catch_up(owner_of(scope))
        with self._writing(scope), self.db.write() as tx:
            corrections.withhold(tx, scope, id)

    def conversations(self, scope: Scope) -> list[Conversation]:
        with self._listings.reading(scope) as tx:
            return conversations.listed(tx, owner_of(scope))

    def persona(self, scope: Scope) -> Persona:
        return self._listings.persona(scope)

    def scenes(self, scope: Scope) -> list[Scene]:
        self._finish_leftovers(owner_of(scope))
        return self._listings.scenes(scope)

    def compaction(self, scope: Scope, conversation_id: str, budget: int, keep: int) -> Compaction:
        return self._listings.compaction(scope, conversation_id, budget, keep)

    def forget(self, scope: Scope, id: str, conversation_id: str | None) -> bool:
        owner = owner_of(scope)
        # A restatement that is not yet distilled would otherwise bring the fact back.
        self._catch_up(owner)
        with self._writing(scope):
            return deletion.forget(self.db, scope, id, conversation_id)

    def forget_conversation(self, scope: Scope, conversation_id: str) -> bool:
        wanted = ConversationRef(conversation_id, scope.namespace)
        with self._writing(scope):
            return retention.forget_conversation(self.db, owner_of(scope), wanted)

    def preview_forget(self, scope: Scope, id: str) -> "Preview | None":
        return self._preview(owner_of(scope), lambda db: deletion.forget(db, scope, id, None))

    def preview_forget_conversation(self, scope: Scope, conversation_id: str) -> "Preview | None":
        owner, wanted = owner_of(scope), ConversationRef(conversation_id, scope.namespace)
        return self._preview(owner, lambda db: retention.forget_conversation(db, owner, wanted))

    def erase(self, scope: Scope) -> None:
        erasing.erase(self.db, scope)
        self._cache.drop(owner_of(scope))
        self.db.scrub()

    def last_erasure(self, scope: Scope) -> tuple[str, float] | None:
        return erasing.last_erasure(self.db, scope)

    def reembed(self, scope: Scope) -> bool:
        """Queue new vectors for a user whose vectors are another model's. False if they are not."""
        with self._writing(scope), self.db.write() as tx:
            user = users.lock(tx, owner_of(scope))
            if user is None or user.model == self._models.name:
                return False
            entries.change_model(tx, user, self._models.name)
        return True

    def export(self, scope: Scope) -> Iterator[Entry]:
        return export.export(self.db, owner_of(scope))

    def users(
        self, tenant_id: str | None, user_id: str | None, after: str | None, limit: int
    ) -> UserPage:
        with self.db.read() as tx:
            return directory.page(tx, tenant_id, user_id, after, limit)

    def erase_tenant(self, tenant_id: str) -> int:
        erasing.close_tenant(self.db, tenant_id)
        count = 0
        for scope in retention.each_user(self.db, tenant_id):
            erasing.erase(self.db, scope)
            self._cache.drop(owner_of(scope))
            count += 1
        self.db.scrub()
        return count

    def expire(self, before: datetime, tenant_id: str | None) -> int:
        count = 0
        for scope in retention.each_user(self.db, tenant_id):
            if deleted := retention.expire(self.db, owner_of(scope), to_micros(before)):
                self._scheduler.wrote(owner_of(scope))
                count += deleted
        self.db.scrub()
        return count

    def waiting(self) -> list[Scope]:
        with self.db.read() as tx:
            return users.with_work(tx, self._scheduler.bits)

    def pending(self, scope: Scope) -> int:
        with self.db.read() as tx:
            return entries.count_to_do(tx, owner_of(scope), self._scheduler.bits, 2**62, 2**62)

    def status(self) -> dict[str, Any]:
        return health.report(self.db, self._models, self._llm, self._scheduler)

    def outbox_file(self) -> Path:
        return self._outbox or super().outbox_file()

    def close(self) -> None:
        self._scheduler.stop()
        self._cache.drop()
        self.db.close()

    def _find(
        self, scope: Scope, query: Query, deadline: float, persona: ReadPersona | None = None
    ) -> Recollection:
        self._scheduler.used()
        own = self._searcher.find(scope, query, deadline, persona)
        return with_shared(own, scope, query, partial(self._searcher.find, deadline=deadline))

    def _preview(self, owner: str, delete: Callable[[Database], bool]) -> "Preview | None":
        with fork_guard:
            from memwell.engine.preview import preview
        self._catch_up(owner)
        return preview(self.db, owner, delete)

    def _delete_expired(self) -> None:
        with self.db.read() as tx:
            owners = entries.owners_with_expired(tx, time.time_ns() // 1000)
        for owner in owners:
            retention.delete_expired(self.db, owner)

    def _correct(self, scope: Scope, id: str, change: corrections.Change) -> Fact:
        self._catch_up(owner_of(scope))  # a restatement that still waits must be corrected too
        with self._writing(scope), self.db.write() as tx:
            return corrections.correct(tx, scope, id, change)

    def _catch_up(self, owner: str) -> None:
        with contextlib.suppress(BackendUnavailable):
            self._scheduler.catch_up(owner, time.monotonic() + _CATCH_UP_SECONDS)

    def _finish_leftovers(self, owner: str) -> None:
        """Before a user's first listing, wait for what a script that never flushed left undone."""
        self._cache.derived(owner, "leftovers", None, lambda: self._catch_up(owner))

    @contextlib.contextmanager
    def _writing(self, scope: Scope) -> Iterator[None]:
        yield
        self._scheduler.wrote(owner_of(scope))

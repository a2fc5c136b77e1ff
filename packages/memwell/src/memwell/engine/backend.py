"""The engine as a `Backend`."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import BackendUnavailable
from integrations_common.contract.ids import seed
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
    Turn,
)
from integrations_common.engine_support import fork_guard
from memwell.background.scheduler import Scheduler
from memwell.engine import deletion, export, health
from memwell.engine.writes import Writes, facts_in
from memwell.layers.cached import Layers
from memwell.models.choice import Models
from memwell.recall.searcher import Searcher
from memwell.settings import Settings
from memwell.store import entries, mentions, users
from memwell.store.cache import UserCache
from memwell.store.database import Database
from memwell.store.sqlite import Sqlite
from memwell.store.users import owner_of

_CATCH_UP_SECONDS = 10.0


class Engine(Backend):
    queued = False
    deduplicates = True
    keeps_facts_only = True

    def __init__(self, db: Database, settings: Settings) -> None:
        self.db = db
        self.name = db.name
        self.remote = not isinstance(db, Sqlite)
        # A file's outbox lies beside it, and is still its own after both are moved.
        self.destination = seed(db.name) if self.remote else "sqlite"
        self._outbox = Path(f"{db.path}-outbox") if isinstance(db, Sqlite) else None
        self._models = Models(settings)
        self._cache = UserCache()
        self._layers = Layers(db, self._cache)
        self._writes = Writes(db, self._models.name, with_llm=settings.llm is not None)
        self._scheduler = Scheduler(
            db, self._models, self._cache, settings.llm, resident=self.remote
        )
        self._searcher = Searcher(
            db, self._models, self._cache, self._scheduler.foreground, self._scheduler.catch_up
        )

    @property
    def model_ready(self) -> bool:
        return self._models.loader.ready

    def record(self, scope: Scope, batch: Batch) -> int:
        kept = None
        if batch.facts_only:
            model = self._models.loader.require()
            with fork_guard:
                kept = {turn.text: facts_in(model, turn.text) for turn in batch.turns}
        with self._writing(scope):
            return self._writes.record(scope, batch, kept)

    def remember(self, scope: Scope, note: Turn) -> Fact:
        with self._writing(scope):
            return self._writes.remember(scope, note)

    def restore(self, scope: Scope, entries: Sequence[Entry]) -> int:
        with self._writing(scope):
            return self._writes.restore(scope, entries)

    def recall(self, scope: Scope, query: Query, deadline: float) -> list[Hit]:
        self._scheduler.used()
        return list(self._searcher.find(owner_of(scope), query, deadline).hits)

    def recollect(self, scope: Scope, query: Query, deadline: float) -> Recollection:
        self._scheduler.used()
        return self._searcher.find(owner_of(scope), query, deadline, self._layers.persona)

    def flush(self, scope: Scope, timeout: float | None) -> None:
        self._scheduler.flush(
            owner_of(scope), None if timeout is None else time.monotonic() + timeout
        )

    def facts(self, scope: Scope, include_superseded: bool) -> list[Fact]:
        self._finish_leftovers(owner_of(scope))
        with self.db.read() as tx:
            found = mentions.facts(tx, owner_of(scope))
        return [fact for fact in found if include_superseded or fact.superseded_at is None]

    def history(self, scope: Scope, conversation_id: str) -> list[Turn]:
        with self.db.read() as tx:
            return [each.turn() for each in entries.history(tx, owner_of(scope), conversation_id)]

    def conversations(self, scope: Scope) -> list[Conversation]:
        with self.db.read() as tx:
            return entries.conversations(tx, owner_of(scope))

    def persona(self, scope: Scope) -> Persona:
        with self.db.read() as tx:
            user = users.find(tx, owner_of(scope))
            return self._layers.persona(tx, user) if user else Persona()

    def scenes(self, scope: Scope) -> list[Scene]:
        self._finish_leftovers(owner_of(scope))
        return self._layers.scenes(owner_of(scope))

    def compaction(self, scope: Scope, conversation_id: str, budget: int, keep: int) -> Compaction:
        return self._layers.compaction(owner_of(scope), conversation_id, budget, keep)

    def forget(self, scope: Scope, id: str, conversation_id: str | None) -> bool:
        owner = owner_of(scope)
        # A restatement that is not yet distilled would otherwise bring the fact back.
        self._catch_up(owner)
        with self._writing(scope):
            return deletion.forget(self.db, owner, id, conversation_id)

    def erase(self, scope: Scope) -> None:
        deletion.erase(self.db, owner_of(scope))
        self._cache.drop(owner_of(scope))

    def export(self, scope: Scope) -> Iterator[Entry]:
        return export.export(self.db, owner_of(scope))

    def waiting(self) -> list[Scope]:
        with self.db.read() as tx:
            return users.with_work(tx, self._scheduler.bits)

    def pending(self, scope: Scope) -> int:
        with self.db.read() as tx:
            return entries.count_to_do(tx, owner_of(scope), self._scheduler.bits, 2**62, 2**62)

    def status(self) -> dict[str, Any]:
        return health.report(self.db, self._models)

    def outbox_file(self) -> Path:
        return self._outbox or super().outbox_file()

    def close(self) -> None:
        self._scheduler.stop()
        self._cache.drop()
        self.db.close()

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

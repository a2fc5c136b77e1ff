"""One recall: catch the user's index up, embed the query, rank, and read the hits."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from integrations_common.contract.errors import BackendError, BackendUnavailable, ConfigurationError
from integrations_common.contract.types import Persona, Query, Recollection, Scope
from integrations_common.engine_support import (
    Breaker,
    CircuitOpen,
    OnceLog,
    fork_guard,
    seconds_until,
    tracing,
)
from integrations_common.prompt.follow_ups import TURNS_BACK, is_vague, with_earlier_turns
from memwell.models.choice import Models
from memwell.recall import search
from memwell.recall.foreground import Foreground
from memwell.recall.hits import HitReader
from memwell.recall.lookup import Lookup
from memwell.recall.query import ParsedQuery
from memwell.recall.user_index import UserIndex
from memwell.store import conversations, rereading, users
from memwell.store.cache import UserCache
from memwell.store.conversations import ConversationRef
from memwell.store.database import Database, Transaction
from memwell.store.users import User, owner_of
from memwell.store.view import View
from memwell.text.foreign import surely_foreign_words

_RESERVE_SECONDS = 0.15
"""Waiting ends this long before the deadline, which leaves time to answer by keyword."""
_LATELY = 16  # turns


ReadPersona = Callable[[Transaction, User, View], Persona]


class Searcher:
    """`catch_up(owner, deadline)` waits for the user's background work."""

    def __init__(
        self,
        db: Database,
        models: Models,
        cache: UserCache,
        foreground: Foreground,
        catch_up: Callable[[str, float], None],
    ) -> None:
        self._db = db
        self._models = models
        self._cache = cache
        self._foreground = foreground
        self._catch_up = catch_up
        self._breaker = Breaker()
        self._log = OnceLog()

    def find(
        self, scope: Scope, query: Query, deadline: float, persona: ReadPersona | None = None
    ) -> Recollection:
        """Return the hits or, given `persona`, all that a block needs, from one snapshot."""
        query = replace(query, now=query.now or datetime.now(UTC))
        searched = self._with_earlier_turns(scope, query) if persona else None
        found = self._find(
            scope, replace(query, text=searched) if searched else query, deadline, persona
        )
        return replace(found, searched=searched) if searched else found

    def _with_earlier_turns(self, scope: Scope, query: Query) -> str | None:
        """Give a vague query the subject of its conversation, if the caller did not."""
        if query.conversation_id is None or not is_vague(query.text):
            return None
        owner, current = owner_of(scope), ConversationRef(query.conversation_id, scope.namespace)
        with self._db.read() as tx:
            start = conversations.Ledger(tx, owner, current).size() - TURNS_BACK
            latest = conversations.history(tx, owner, current, start)
        return with_earlier_turns(query.text, (each.turn() for each in reversed(latest)))

    def _find(
        self, scope: Scope, query: Query, deadline: float, persona: ReadPersona | None
    ) -> Recollection:
        owner = owner_of(scope)
        patience = deadline - _RESERVE_SECONDS
        loaded = self._cache.kept(owner, "index", UserIndex)
        if not loaded.recalled:
            self._warm_up(owner, loaded, patience)
        with self._foreground:
            found = None
            while found is None:
                # The query is embedded first, so that no transaction waits for a model.
                with fork_guard, loaded.lock:
                    parsed = loaded.index.parse(query.text, query.now)
                    comparable = loaded.has_vectors_of(self._models.name)
                if comparable and query.text:
                    self._embed(owner, parsed, patience)
                found = self._in_snapshot(scope, loaded, query, parsed, comparable, persona)
            return found

    def _warm_up(self, owner: str, loaded: UserIndex, deadline: float) -> None:
        """Load the index while the model loads, then wait for work that an earlier process left.

        So a script that asks just one question gets an answer of full quality.
        """
        with fork_guard, loaded.lock, self._db.read() as tx:
            if user := users.find(tx, owner):
                self._update(tx, user, loaded)
        search.prepare()
        with contextlib.suppress(BackendUnavailable):
            self._catch_up(owner, deadline)
        loaded.recalled = True

    def _in_snapshot(
        self,
        scope: Scope,
        loaded: UserIndex,
        query: Query,
        parsed: ParsedQuery,
        comparable: bool,
        persona: ReadPersona | None,
    ) -> Recollection | None:
        """Return None if new entries change how the query is read, so that it is read again."""
        # The lock comes before the snapshot, or an older snapshot could follow a newer one.
        with fork_guard, loaded.lock, self._db.read() as tx:
            if not (user := users.find(tx, owner_of(scope))):
                return Recollection()
            self._update(tx, user, loaded)
            same_model = comparable == loaded.has_vectors_of(self._models.name)
            if not same_model or not parsed.names_same(loaded.index.entries.speakers):
                return None
            view = View.of(tx, user, scope.namespace, query.filter, query.now)
            if query.text and parsed.vector is None:
                tracing.degraded("keyword only")
            excluded = list(view.expired)
            if query.conversation_id and query.exclude:
                current = ConversationRef(query.conversation_id, scope.namespace)
                excluded += loaded.numbers(tx, user.owner, current, query.exclude)
            reader = HitReader(view.narrow(tx), user, self._cache.for_view(view), query)
            lookup = Lookup(loaded.index, parsed, reader, excluded, loaded.shown(tx, view))
            if not persona:
                return lookup.recall()
            loaded.stated.catch_up(tx, user)
            return lookup.recollect(persona(tx, user, view), loaded.stated)

    def _update(self, tx: Transaction, user: User, loaded: UserIndex) -> None:
        if user.model != self._models.name:
            self._log.failed(
                f"Recall is by keyword for users whose vectors were made by {user.model}",
                ConfigurationError(
                    f"This process embeds with {self._models.name}. Set MEMWELL_EMBEDDER_* as in "
                    "the process that wrote them, or change their embedder with `memwell reembed`."
                ),
            )
        if loaded.catch_up(tx, user, self._models.name):
            self._cache.put(user.owner, "index", loaded)

    def _is_surely_foreign(self, owner: str, query: ParsedQuery) -> bool:
        """A query that may be English counts as foreign if the user has lately written so."""
        if surely_foreign_words(query.lowered):
            return True
        with self._db.read() as tx:
            latest = rereading.latest_own(tx, owner, _LATELY)
        return any(surely_foreign_words(entry.text) for entry in latest)

    def _embed(self, owner: str, query: ParsedQuery, deadline: float) -> None:
        if self._models.remote is None:
            is_sure = partial(self._is_surely_foreign, owner, query)
            if model := self._models.for_query(deadline, foreign=query.is_foreign, is_sure=is_sure):
                with fork_guard:
                    query.embed(model)
            return
        failed = "The embedder failed, so recall is by keyword"
        try:
            self._breaker.check()
            query.embed(self._models.remote.within(seconds_until(deadline)))
        except CircuitOpen:
            return
        except BackendError as error:
            self._breaker.failed(BackendUnavailable(str(error)))
            self._log.failed(failed, error)
        else:
            self._breaker.succeeded()
            self._log.succeeded(failed)

"""One recall: catch the user's index up, embed the query, rank, and read the hits."""

import contextlib
from collections.abc import Callable

from integrations_common.breaker import Breaker, CircuitOpen
from integrations_common.errors import BackendError, BackendUnavailable
from integrations_common.faults import OnceLog
from integrations_common.lifecycle import undisturbed
from integrations_common.threads import seconds_until
from integrations_common.types import Hit, Query
from memwell.hits import hits_of
from memwell.models.choice import Models
from memwell.search import index
from memwell.store import users
from memwell.store.database import Database
from memwell.views import View, Views
from memwell.work.traffic import Traffic

_RESERVE_SECONDS = 0.15
"""Waiting ends this long before the deadline, which leaves time to answer by keyword."""


class Recall:
    """`catch_up(owner, deadline)` waits for the user's background work."""

    def __init__(
        self,
        db: Database,
        models: Models,
        views: Views,
        traffic: Traffic,
        catch_up: Callable[[str, float], None],
    ) -> None:
        self._db = db
        self._models = models
        self._views = views
        self._traffic = traffic
        self._catch_up = catch_up
        self._breaker = Breaker()
        self._log = OnceLog()

    def __call__(self, owner: str, query: Query, deadline: float) -> list[Hit]:
        patience = deadline - _RESERVE_SECONDS
        view = self._views.index_of(owner)
        if not view.recalled:
            # The index loads while the model does. Then a script that asks just one question
            # waits for what an earlier process left undone, and gets full quality.
            self._parse(view, owner, query)
            index.prepare()
            with contextlib.suppress(BackendUnavailable):
                self._catch_up(owner, patience)
            view.recalled = True
        with self._traffic:
            if not query.text or not (parsed := self._parse(view, owner, query)):
                return []
            asked, excluded, comparable = parsed
            if comparable:
                self._embed(asked, patience)
            with undisturbed, view.lock:
                matches = view.index.search(asked, query.limit, excluded)
            if not matches:
                return []
            with self._db.read() as tx:
                return hits_of(tx, owner, self._views, matches, query)

    def _parse(
        self, view: View, owner: str, query: Query
    ) -> tuple[index.Query, list[int], bool] | None:
        # The lock comes before the snapshot, or an older snapshot could follow a newer one.
        with undisturbed, view.lock, self._db.read() as tx:
            if not (user := users.find(tx, owner)):
                return None
            if view.catch_up(tx, user, self._models.name):
                self._views.weigh(owner, view)
            excluded = []
            if query.conversation_id and query.exclude:
                excluded = view.numbers(tx, owner, query.conversation_id, query.exclude)
            return view.index.parse(query.text), excluded, user.model == self._models.name

    def _embed(self, query: index.Query, deadline: float) -> None:
        if self._models.remote is None:
            if model := self._models.loader.for_recall(deadline):
                with undisturbed:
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

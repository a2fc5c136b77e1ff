"""All of an engine's background work: its workers, and the upkeep between calls."""

import contextlib
import time
from collections.abc import Callable

from integrations_common.contract.errors import BackendUnavailable, DeadlineExceeded
from integrations_common.engine_support import (
    Background,
    OnceLog,
    deadlines,
    fork_guard,
    seconds_until,
)
from memwell.background.embedding import Embedding
from memwell.background.packing import ThenPacking
from memwell.background.rereading import Rereading, needs_model
from memwell.background.worker import Job, Worker
from memwell.models.choice import Models
from memwell.recall.foreground import Foreground
from memwell.settings import Endpoint
from memwell.store import entries, users
from memwell.store.cache import UserCache
from memwell.store.database import Database
from memwell.store.schema import DISTIL, EMBED, REREAD

_UPKEEP_SECONDS = 5.0
_IDLE_SECONDS = 30.0


class _Indexing:
    """Imports the job, and with it most of `facts`, when it first runs. A recall needs neither."""

    name = "index"

    def __init__(
        self, db: Database, models: Models, cache: UserCache, foreground: Foreground
    ) -> None:
        self.bits = DISTIL if models.remote else DISTIL | EMBED
        self._parts = (db, models, cache, foreground)

    def run(self, owner: str) -> bool:
        with fork_guard:
            from memwell.background.indexing import Indexing
        return Indexing(*self._parts, self.bits).run(owner)


class Scheduler:
    """Only `flush` waits for the `llm`.

    Every few seconds it looks for work that another process left undone. It stops looking after
    half a minute without a call, unless it is `resident`.
    """

    def __init__(
        self,
        db: Database,
        models: Models,
        cache: UserCache,
        llm: Endpoint | None,
        delete_expired: Callable[[], None],
        *,
        resident: bool,
    ) -> None:
        self.foreground = Foreground()
        self._db = db
        self._resident = resident
        self._delete_expired = delete_expired
        jobs: list[Job] = [
            _Indexing(db, models, cache.for_background(), self.foreground),
            *([Embedding(db, models.remote)] if models.remote else []),
        ]
        self._quick = [Worker(db, ThenPacking(db, job), self.foreground) for job in jobs]
        self._llm: Worker | None = None
        if llm:
            from memwell.background.llm.job import (
                LlmJob,  # only then are an HTTP client and pydantic needed
            )

            job = LlmJob(db, llm, lambda owner: self.catch_up(owner, None))
            self._llm = Worker(db, job, self.foreground)
        self._workers = self._quick + ([self._llm] if self._llm else [])
        self.bits = sum(worker.job.bits for worker in self._workers)
        # A flush does not wait for a long download, so this worker's entries are not in `bits`.
        self._multilingual = models.multilingual
        self._rereader: Worker | None = None
        if models.multilingual:
            rereading = Rereading(db, models, models.multilingual, self._quick[0].request)
            self._rereader = Worker(db, rereading, self.foreground)
        self._all = self._workers + ([self._rereader] if self._rereader else [])
        self._log = OnceLog()
        self._upkeep = Background("memwell-upkeep", self._keep_up)
        self._last_used = self._last_upkeep = -_IDLE_SECONDS
        self.used()

    def used(self) -> None:
        """Note a call. The first after a rest resumes what any process left undone."""
        self._last_used = time.monotonic()
        if self._last_used > self._last_upkeep + 2 * _UPKEEP_SECONDS:
            self._last_upkeep = self._last_used
            self._upkeep.wake()

    def wrote(self, owner: str) -> None:
        self.foreground.wrote()
        self.used()
        for worker in self._workers:
            worker.request(owner)

    def catch_up(self, owner: str, deadline: float | None) -> None:
        """Wait until the user's earlier writes are searchable and distilled, or deferred."""
        with deadlines.WaitsEndAt(deadline):
            self._reread(owner, deadline)
            for worker in self._quick:
                worker.wait(owner, deadline)

    def flush(self, owner: str, deadline: float | None) -> None:
        with deadlines.WaitsEndAt(deadline):
            self.catch_up(owner, deadline)
            self._await_multilingual(owner, deadline)
            if self._llm:
                self._llm.wait(owner, deadline)
                self.catch_up(owner, deadline)  # for the facts that it added
            with self._db.read() as tx:
                user = users.find(tx, owner)
            if user is None or user.forgot_seq:  # others' deletions are not this user's to wait for
                self._db.scrub(None if deadline is None else seconds_until(deadline))

    def stop(self) -> None:
        self._upkeep.stop(timeout=5)
        self._last_upkeep = -_IDLE_SECONDS
        for worker in self._all:
            worker.stop()

    def _reread(self, owner: str, deadline: float | None) -> None:
        if self._rereader:
            with contextlib.suppress(DeadlineExceeded):  # those entries are searchable already
                self._rereader.wait(owner, deadline)

    def _await_multilingual(self, owner: str, deadline: float | None) -> None:
        """If indexing met text in another language, see that its model is asked for."""
        if not self._multilingual:
            return
        with self._db.read() as tx:
            if not entries.count_to_do(tx, owner, REREAD | self._quick[0].job.bits, 2**62):
                return
        self._reread(owner, deadline)
        with self._db.read() as tx:
            needed = needs_model(tx, owner)
        if needed:
            self._multilingual.await_download(deadline)
        with contextlib.suppress(DeadlineExceeded):  # what the flush is for is done already
            self.catch_up(owner, deadline)

    def _resume_work(self) -> None:
        for worker in self._all:
            with self._db.read() as tx:
                waiting = users.with_work(tx, worker.job.bits)
            for scope in waiting:
                worker.request(users.owner_of(scope))
        self._delete_expired()
        # If another program's read is in the way, the next upkeep tries again.
        with contextlib.suppress(DeadlineExceeded):
            self._db.scrub(timeout=0)  # one scrub serves all the deletions since the last

    def _keep_up(self) -> float | None:
        self._last_upkeep = time.monotonic()
        failed = "The store cannot be checked for unfinished work"
        try:
            self._resume_work()
        except BackendUnavailable as error:
            self._log.failed(failed, error)
        else:
            self._log.succeeded(failed)
        if self._resident or time.monotonic() < self._last_used + _IDLE_SECONDS:
            return _UPKEEP_SECONDS
        # A program that opens many files would otherwise run out of handles.
        self._db.close()
        self._last_upkeep = -_IDLE_SECONDS
        return None

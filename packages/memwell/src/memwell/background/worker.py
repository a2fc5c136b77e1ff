"""Running one kind of background work for all users, fairly, and waiting for it."""

import contextlib
import threading
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from integrations_common.contract.errors import BackendUnavailable, DeadlineExceeded, Deferred
from integrations_common.engine_support import (
    Background,
    ForkAware,
    OnceLog,
    describe,
    seconds_until,
)
from memwell.background.fair_queue import FairQueue
from memwell.recall.foreground import Foreground
from memwell.store import entries, users
from memwell.store.database import Database

_THREADS = 4
_SLOW_RUN_SECONDS = 1.0
_FEW_TURNS = 8


class Job(Protocol):
    name: str
    bits: int
    """The bits of `entries.todo` that it clears."""

    def run(self, owner: str) -> bool:
        """Do a little of the user's work, oldest first, and say whether more may be left.

        Raises:
            Deferred: A model or a service is missing. The job has logged that itself.
        """


@dataclass(slots=True)
class _Waiters:
    """The callers who wait for one user's work, and how that user's latest run ended."""

    changed: threading.Condition
    count: int = 0
    run: int = 0
    error: Exception | None = None


class Worker(ForkAware):
    """Runs the job for one user at a time, on one thread.

    Another thread joins in only while every run in progress is slow, as with a huge turn or a
    hanging service. So such a run holds other users up for a second at most.
    """

    def __init__(self, db: Database, job: Job, foreground: Foreground) -> None:
        self.job = job
        self._db = db
        self._foreground = foreground
        self._threads = [
            Background(f"memwell-{job.name}", partial(self._step, number))
            for number in range(_THREADS)
        ]
        self._log = OnceLog()
        super().__init__()

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._queue = FairQueue()
        self._waiters: dict[str, _Waiters] = {}
        self._hurry = threading.Event()
        self._busy: set[int] = set()

    def request(self, owner: str) -> bool:
        """Queue the user. False at exit, when the work is left for the next start."""
        with self._lock:
            self._queue.add(owner)
            spare = self._spare_thread()
        if spare:
            spare.wake()
        return self._threads[0].wake()

    def wait(self, owner: str, deadline: float | None) -> None:
        """Return once the user's earlier writes are worked through, or the work is deferred."""
        with self._lock:
            asked = self._queue.runs  # only a run that begins after this can answer
            waiters = self._waiters.setdefault(owner, _Waiters(threading.Condition(self._lock)))
            waiters.count += 1
            self._queue.try_now(owner)
            self._hurry.set()
        try:
            with self._db.read() as tx:
                user = users.find(tx, owner)
            while user and self._is_pending(user) and self.request(owner):
                with self._lock:
                    if waiters.run > asked:
                        if waiters.error is None or isinstance(waiters.error, Deferred):
                            return
                        raise BackendUnavailable(
                            f"Background work failed: {describe(waiters.error)}"
                        )
                    left = 1.0 if deadline is None else seconds_until(deadline)
                    if not left:
                        raise DeadlineExceeded(
                            "The turns are stored, but not all are worked through yet. "
                            "That goes on in the background."
                        )
                    waiters.changed.wait(min(left, 1.0))
        finally:
            with self._lock:
                waiters.count -= 1
                if not waiters.count:
                    del self._waiters[owner]
                if not self._waiters:
                    self._hurry.clear()

    def stop(self) -> None:
        for thread in self._threads:
            thread.stop(timeout=5)

    def _is_pending(self, user: users.User) -> bool:
        with self._db.read() as tx:
            return bool(entries.count_to_do(tx, user.owner, self.job.bits, user.seq))

    def _spare_thread(self) -> Background | None:
        """Return a thread that should stand by, because users wait behind a run in progress."""
        if self._busy and self._queue.has_ready:
            return next((t for n, t in enumerate(self._threads) if n not in self._busy), None)
        return None

    def _until_all_are_slow(self) -> float:
        latest = max(self._queue.running.values(), default=-_SLOW_RUN_SECONDS)
        return seconds_until(latest + _SLOW_RUN_SECONDS)

    def _step(self, thread: int) -> float | None:
        with self._lock:
            if pause := self._until_all_are_slow():
                return pause if self._queue.has_ready or self._queue.next_retry() else None
        self._foreground.let_writes_gather(self._hurry)
        self._size_up()
        with self._lock:
            if pause := self._until_all_are_slow():  # another thread got there first
                return pause
            if (owner := self._queue.take(self._waiters)) is None:
                return 0 if self._queue.has_ready else self._queue.next_retry()
            run = self._queue.runs
            self._busy.add(thread)
            spare = self._spare_thread()
        if spare and not self._threads[0].stopping:
            spare.wake()
        claimed, more, error = self._run(owner)
        with self._lock:
            self._busy.discard(thread)
            self._queue.finished(owner, claimed=claimed, more=more, failed=error is not None)
            if waiters := self._waiters.get(owner):
                if error or not more:
                    waiters.run, waiters.error = run, error
                waiters.changed.notify_all()
        return 0

    def _size_up(self) -> None:
        """Tell the queue which of its new users have a backlog."""
        with self._lock:
            owners = list(self._queue.unsized)
            alone = len(owners) == 1 and not self._queue.has_sized
        long = set()
        if owners and not alone:  # with nobody to go before, there is no need to count
            with contextlib.suppress(BackendUnavailable), self._db.read() as tx:
                long = {
                    owner
                    for owner in owners
                    if entries.count_to_do(tx, owner, self.job.bits, 2**62, _FEW_TURNS + 1)
                    > _FEW_TURNS
                }
        with self._lock:
            for owner in owners:
                self._queue.sized(owner, is_long=owner in long)

    def _run(self, owner: str) -> tuple[bool, bool, Exception | None]:
        failed = f"Background work ({self.job.name}) failed, and will be tried again"
        try:
            with self._db.claim(f"{self.job.name}:{owner}") as claimed:
                more = self.job.run(owner) if claimed else True
        except Exception as error:  # noqa: BLE001 - the work stays in the store, and is retried
            if not isinstance(error, Deferred) and not self._threads[0].stopping:
                self._log.failed(failed, error)
            return True, True, error
        self._log.succeeded(failed)
        return claimed, more, None

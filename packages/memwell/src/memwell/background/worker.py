"""Running one kind of background work for all users, fairly, and waiting for it."""

import threading
import time
from collections import Counter
from typing import Protocol

from integrations_common.contract.errors import BackendUnavailable, DeadlineExceeded, Deferred
from integrations_common.engine_support import (
    Background,
    ForkAware,
    OnceLog,
    describe,
    seconds_until,
)
from memwell.recall.foreground import Foreground
from memwell.store import entries, users
from memwell.store.database import Database

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
_POLL_SECONDS = 0.05  # another process's work can only be watched


class Job(Protocol):
    name: str
    bits: int
    """The bits of `entries.todo` that it clears."""

    def run(self, owner: str) -> bool:
        """Do a little of the user's work, oldest first, and say whether more may be left.

        Raises:
            Deferred: A model or a service is missing. The job has logged that itself.
        """


class Worker(ForkAware):
    def __init__(self, db: Database, job: Job, foreground: Foreground) -> None:
        self.job = job
        self._db = db
        self._foreground = foreground
        self._background = Background(f"memwell-{job.name}", self._step)
        self._log = OnceLog()
        super().__init__()

    def renew(self) -> None:
        self._changed = threading.Condition()
        self._queue: dict[str, None] = {}
        self._awaited: Counter[str] = Counter()
        self._unanswered: set[str] = set()
        """Awaited users who are still owed a run."""
        self._hurry = threading.Event()
        self._started = 0
        """Counts runs, so that a waiter can tell those that began after it asked."""
        self._outcomes: dict[str, tuple[int, Exception | None]] = {}
        self._pause = self._paused_until = 0.0

    def request(self, owner: str) -> bool:
        """Queue the user. False at exit, when the work is left for the next start."""
        with self._changed:
            self._queue[owner] = None
        return self._background.wake()

    def wait(self, owner: str, deadline: float | None) -> None:
        """Return once the user's earlier writes are worked through, or the work is deferred."""
        with self._changed:
            asked = self._started
            self._awaited[owner] += 1
            self._unanswered.add(owner)
            self._hurry.set()
            self._paused_until = 0.0
        try:
            with self._db.read() as tx:
                user = users.find(tx, owner)
            while user and self._is_pending(user) and self.request(owner):
                with self._changed:
                    run, error = self._outcomes.get(owner, (0, None))
                    if run > asked:
                        if error is None or isinstance(error, Deferred):
                            return
                        raise BackendUnavailable(f"Background work failed: {describe(error)}")
                    left = 1.0 if deadline is None else seconds_until(deadline)
                    if not left:
                        raise DeadlineExceeded(
                            "The turns are stored, but not all are worked through yet. "
                            "That goes on in the background."
                        )
                    self._changed.wait(min(left, 1.0))
        finally:
            with self._changed:
                self._awaited -= Counter([owner])
                if owner not in self._awaited:
                    self._outcomes.pop(owner, None)
                    self._unanswered.discard(owner)
                if not self._awaited:
                    self._hurry.clear()

    def stop(self) -> None:
        self._background.stop(timeout=5)

    def _is_pending(self, user: users.User) -> bool:
        with self._db.read() as tx:
            return bool(entries.count_to_do(tx, user.owner, self.job.bits, user.seq))

    def _step(self) -> float | None:
        if pause := seconds_until(self._paused_until):
            return pause
        self._foreground.let_writes_gather(self._hurry)
        with self._changed:
            # Users that someone waits for get three runs in four, so that none starves.
            awaited = (owner for owner in self._queue if owner in self._awaited)
            owner = next(awaited, None) if self._awaited and self._started % 4 else None
            owner = owner or next(iter(self._queue), None)
            if owner is None:
                return None
            del self._queue[owner]
            self._unanswered.discard(owner)
            self._started += 1
            run = self._started
        claimed, more, error = self._run(owner)
        with self._changed:
            if more:
                self._queue[owner] = None
            if owner in self._awaited and (error or not more):
                self._outcomes[owner] = (run, error)
            self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE) if error else 0
            self._paused_until = time.monotonic() + (0 if self._unanswered else self._pause)
            self._changed.notify_all()
        if error or not claimed:
            time.sleep(_POLL_SECONDS)
        return 0

    def _run(self, owner: str) -> tuple[bool, bool, Exception | None]:
        failed = f"Background work ({self.job.name}) failed, and will be tried again"
        try:
            with self._db.claim(f"{self.job.name}:{owner}") as claimed:
                more = self.job.run(owner) if claimed else True
        except Exception as error:  # noqa: BLE001 - the work stays in the store, and is retried
            if not isinstance(error, Deferred) and not self._background.stopping:
                self._log.failed(failed, error)
            return True, True, error
        self._log.succeeded(failed)
        return claimed, more, None

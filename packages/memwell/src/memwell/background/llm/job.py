"""The LLM's background job: first the facts of new turns, then titles and compactions."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from integrations_common.contract.errors import BackendError, Deferred, Refused
from integrations_common.engine_support import OnceLog
from memwell.background.llm.client import Llm, Nonsense
from memwell.background.llm.refining import Review
from memwell.background.llm.summarising import errands
from memwell.settings import Endpoint
from memwell.store import entries, summaries, users
from memwell.store.database import Database
from memwell.store.entries import Stored
from memwell.store.schema import DISTIL, REFINE, SUMMARISE
from memwell.store.users import User

T = TypeVar("T")

_TURNS_A_CALL = 8
_TURNS_A_ROUND = 500
_TRIES = 5  # of nonsense; an outage is retried for as long as it lasts


class LlmJob:
    """`catch_up(owner)` waits for the built-in work, which the LLM builds on."""

    name = "llm"
    bits = REFINE | SUMMARISE

    def __init__(self, db: Database, endpoint: Endpoint, catch_up: Callable[[str], None]) -> None:
        self._db = db
        self._llm = Llm(endpoint)
        self._catch_up = catch_up
        self._log = OnceLog()
        self._failures: Counter[str] = Counter()

    def run(self, owner: str) -> bool:
        self._catch_up(owner)
        with self._db.read() as tx:
            user = users.find(tx, owner)
            refine = entries.to_do(tx, owner, REFINE, _TURNS_A_CALL)
            todo = refine or entries.to_do(tx, owner, SUMMARISE, _TURNS_A_ROUND)
        if not user or not todo:
            return False
        if todo[0].todo & DISTIL:
            raise Deferred("The built-in model has not read these turns yet.")
        ready = [entry for entry in todo if not entry.todo & DISTIL]
        (self._refine if refine else self._summarise)(user, ready)
        return True

    def _refine(self, before: User, turns: list[Stored]) -> None:
        with self._db.read() as tx:
            review = Review.of(tx, before.owner, turns)
        self._ask(before.owner, review.ask)
        with self._db.write() as tx:
            if user := users.lock_unchanged(tx, before):
                review.commit(tx, user)

    def _summarise(self, before: User, todo: list[Stored]) -> None:
        with self._db.read() as tx:
            keys, write = next(errands(tx, before.owner, todo), ([], None))
        written = dict.fromkeys(keys, "")
        if write:
            written |= self._ask(before.owner, write) or {}
        with self._db.write() as tx:
            if not (user := users.lock_unchanged(tx, before)):
                return
            if written:
                summaries.save(tx, user, written)
            else:
                for entry in todo:
                    entries.finish(tx, user, entry.n, SUMMARISE)

    def _ask(self, owner: str, call: Callable[[Llm], T]) -> T | None:
        """Return the call's result, or None once the built-in one has to stand."""
        failed = "The LLM failed, so the built-in result stands for now"
        try:
            result = call(self._llm)
        except BackendError as error:
            self._log.failed(failed, error)
            self._failures[owner] += isinstance(error, Nonsense | Refused)
            if self._failures[owner] < _TRIES:
                raise Deferred(str(error)) from error
            result = None
        else:
            self._log.succeeded(failed)
        del self._failures[owner]
        return result

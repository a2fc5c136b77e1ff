"""The LLM's background job: first the facts of new turns, then titles and compactions."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from integrations_common.contract.errors import BackendError, Deferred, Refused
from integrations_common.engine_support import OnceLog, faults
from memwell.background.llm.client import Llm, Nonsense
from memwell.background.llm.repairs import Repairs
from memwell.background.llm.review import Review
from memwell.background.llm.summarising import next_writing
from memwell.background.llm.trial import harm_done
from memwell.background.llm.withholding import Withholding
from memwell.settings import Endpoint
from memwell.store import entries, summaries, users
from memwell.store.database import Database
from memwell.store.entries import Stored
from memwell.store.schema import DISTIL, REFINE, SUMMARISE
from memwell.store.users import User
from memwell.store.view import View

T = TypeVar("T")

_TURNS_A_CALL = 8
_TURNS_A_ROUND = 500
_TRIES = 5  # for a refusal or nonsense; an outage is retried for as long as it lasts
_TRIAL_SECONDS = 3600  # how long a trial's result stands, since one answer can be luck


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
        self._bad_answers: Counter[str] = Counter()
        self._is_trusted, self._next_trial = False, 0.0

    def run(self, owner: str) -> bool:
        self._catch_up(owner)
        # Fewer turns after each failure: a slow model then finishes, and a refused turn is alone.
        at_once = max(_TURNS_A_CALL >> self._failures[owner], 1)
        with self._db.read() as tx:
            user = users.find(tx, owner)
            turns = entries.to_do(tx, owner, REFINE, at_once)
            todo = turns or entries.to_do(tx, owner, SUMMARISE, _TURNS_A_ROUND)
        if not user or not todo:
            return False
        if todo[0].todo & DISTIL:
            raise Deferred("The built-in model has not read these turns yet.")
        ready = [entry for entry in todo if not entry.todo & DISTIL]
        if not turns:
            self._summarise(user, ready)
        elif not self._passes_trial(owner):
            self._commit_review(user, ready, None)
        elif not self._check_withholding(user, ready):
            self._review(user, ready)
        return True

    def _passes_trial(self, owner: str) -> bool:
        if time.monotonic() >= self._next_trial:
            harm = self._ask(owner, harm_done, "gave no usable answer")
            self._is_trusted, self._next_trial = not harm, time.monotonic() + _TRIAL_SECONDS
            if harm:
                message = "%s is too weak to check facts, so it changes none: in a trial, it %s."
                faults.logger.warning(message, self._llm.name, harm)
        return self._is_trusted

    def _check_withholding(self, before: User, turns: list[Stored]) -> bool:
        """Check the first request to take something back, and say whether there was one."""
        with self._db.read() as tx:
            found = next(filter(None, (Withholding.by(tx, before.owner, t) for t in turns)), None)
        if found:
            is_wrong = self._ask(before.owner, found.is_wrong, False)
            with self._db.write() as tx:
                if user := users.lock_unchanged(tx, before):
                    found.commit(tx, user, is_wrong=is_wrong)
        return bool(found)

    def _review(self, before: User, turns: list[Stored]) -> None:
        with self._db.read() as tx:
            review = Review.of(View.of(tx, before, None).narrow(tx), before.owner, turns)
        repairs = self._ask(before.owner, partial(Repairs.ask, review), None)
        self._commit_review(before, review.turns, repairs)

    def _commit_review(self, before: User, turns: list[Stored], repairs: Repairs | None) -> None:
        with self._db.write() as tx:
            if user := users.lock_unchanged(tx, before):
                finished = [entries.finish(tx, user, turn.n, REFINE) for turn in turns]
                if repairs and all(finished):  # or another process has reviewed them
                    repairs.commit(tx, user)

    def _summarise(self, before: User, todo: list[Stored]) -> None:
        with self._db.read() as tx:
            if entries.to_do(tx, before.owner, DISTIL, 1):
                raise Deferred("A new turn is not read yet, and may be off the record.")
            keys, write = next_writing(tx, before.owner, todo)
        written = dict.fromkeys(keys, "")
        if write:
            written |= self._ask(before.owner, write, dict[str, str]())
        with self._db.write() as tx:
            if not (user := users.lock_unchanged(tx, before)):
                return
            if written:
                summaries.save(tx, user, written)
            else:
                for entry in todo:
                    entries.finish(tx, user, entry.n, SUMMARISE)

    def _ask(self, owner: str, call: Callable[[Llm], T], given_up: T) -> T:
        """Return the call's result or, after too many bad answers in a row, `given_up`."""
        failed = "The LLM failed, so the built-in result stands for now"
        try:
            result = call(self._llm)
        except BackendError as error:
            self._log.failed(failed, error)
            self._failures[owner] += 1
            self._bad_answers[owner] += isinstance(error, Nonsense | Refused)
            if self._bad_answers[owner] < _TRIES:
                raise Deferred(str(error)) from error
            result = given_up
        else:
            self._log.succeeded(failed)
        del self._failures[owner], self._bad_answers[owner]
        return result

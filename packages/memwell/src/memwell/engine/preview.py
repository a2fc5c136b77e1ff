"""Showing what a deletion would do, by running it in a transaction that is then rolled back."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import cast

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Fact
from memwell.store import entries, mentions, users
from memwell.store.database import Database, Transaction
from memwell.store.entries import Stored

_MOST_STEPS = 4  # a trial holds the write lock from start to end, so a long deletion is cut short


@dataclass(frozen=True, slots=True)
class Preview:
    turns: list[tuple[Stored, str]]
    """Each turn or note that loses words, with the text that is left of it, if any."""
    deleted: list[Fact]
    kept: list[Fact]
    """The facts of those turns that stay, in the words that are left or in other turns."""
    revived: list[Fact]
    """The facts that hold again, because the statement that ended them goes."""
    complete: bool = True
    """False if only the start of a long deletion was tried."""

    @property
    def digest(self) -> str:
        """Changes if the deletion comes to take something else."""
        taken = [[entry.id, left] for entry, left in self.turns]
        return seed(repr(taken), *(fact.id for fact in self.deleted))


class _RollBack(Exception):
    pass


class _Trial:
    """Stands in for the database, and runs all of a deletion's transactions inside one."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self.complete = True

    def read(self) -> AbstractContextManager[Transaction]:
        return nullcontext(self._tx)

    write = read

    def in_steps(self, step: Callable[[Transaction], bool]) -> None:
        if all(step(self._tx) for _ in range(_MOST_STEPS)):
            self.complete = False

    def owe_scrub(self, _: object) -> None:
        """Nothing is deleted, so there is nothing to clear."""


def preview(db: Database, owner: str, delete: Callable[[Database], bool]) -> Preview | None:
    """Return what `delete(db)` would change in this user's memory, or None if it finds nothing."""
    with suppress(_RollBack), db.write() as tx:
        if not (user := users.lock(tx, owner)):
            return None
        trial, stated = _Trial(tx), mentions.outline(tx, owner)
        found = delete(cast(Database, trial))
        left = {each.n: each.as_said for each in entries.changed_after(tx, owner, user.seq)}
        changed = {fact for _, fact, _ in stated - mentions.outline(tx, owner)}
        ids = sorted(changed | {fact for n, fact, _ in stated if n in left})
        after = {fact.id: fact for fact in mentions.facts(tx, owner, ids, withheld=True)}
        raise _RollBack
    if not found:
        return None
    with db.read() as tx:
        before = mentions.facts(tx, owner, ids, withheld=True)
        whole = entries.by_number(tx, owner, list(left))
    turns = [(each, left[n]) for n, each in sorted(whole.items()) if each.as_said != left[n]]
    cut = {entry.n for entry, _ in turns}
    touched = {fact for n, fact, _ in stated if n in cut}
    staying = [fact for fact in before if fact.id in after]
    return Preview(
        turns,
        deleted=[fact for fact in before if fact.id not in after],
        kept=[fact for fact in staying if fact.id in touched],
        revived=[f for f in staying if f.superseded_at and not after[f.id].superseded_at],
        complete=trial.complete,
    )

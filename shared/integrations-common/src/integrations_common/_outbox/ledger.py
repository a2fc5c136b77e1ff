"""The ledger: hashes of every turn that was queued, so that a resent turn is queued only once.

It is kept only for services that do not detect resent turns themselves.
"""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Turn


@dataclass(frozen=True, slots=True)
class QueuedLedger:
    db: sqlite3.Connection
    key: tuple[str, str]
    """The hashes of the owner and of the conversation."""

    def _select(self, what: str, rest: str, *values: object) -> list[str]:
        query = f"SELECT {what} FROM ledger WHERE owner = ? AND conversation = ? {rest}"
        return [value for (value,) in self.db.execute(query, (*self.key, *values))]

    def by_id(self, turn_id: str) -> str | None:
        return next(iter(self._select("fingerprint", "AND turn = ?", seed(turn_id))), None)

    def first(self, count: int) -> list[str]:
        return self._select("fingerprint", "ORDER BY id LIMIT ?", count)

    def last(self, count: int) -> list[str]:
        return self._select("fingerprint", "ORDER BY id DESC LIMIT ?", count)[::-1]

    def size(self) -> int:
        # Use the newest row's number and not a count. A count falls when a refused turn is removed,
        # and a later turn could then get an id that is already in use.
        return int(self._select("coalesce(max(id), 0)", "")[0])

    def add(self, turns: list[tuple[Turn, str]]) -> None:
        rows = [(*self.key, seed(turn.id), mark) for turn, mark in turns]
        self.db.executemany("INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?)", rows)

    def replace_all(self, ids: Collection[str]) -> set[str]:
        """Keep only these ids, and return those of them that were kept before."""
        known = {id for id in ids if self.by_id(id) is not None}
        self.db.execute("DELETE FROM ledger WHERE owner = ? AND conversation = ?", self.key)
        rows = [(*self.key, seed(id)) for id in ids]
        self.db.executemany("INSERT INTO ledger VALUES (NULL, ?, ?, ?, '')", rows)
        return known

    def remove(self, turns: Collection[Turn]) -> None:
        delete = "DELETE FROM ledger WHERE owner = ? AND conversation = ? AND turn = ?"
        self.db.executemany(delete, [(*self.key, seed(turn.id)) for turn in turns])

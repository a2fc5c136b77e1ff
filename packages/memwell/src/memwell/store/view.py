"""The part of one user's memory that a read may see.

`View.narrow` wraps a transaction so that, in every SELECT, `entries` and `mentions` hold only the
visible rows. The code that reads them needs no condition of its own, and so cannot forget one.
"""

import functools
import json
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from integrations_common.contract.filters import Filter
from memwell.store import outdatings
from memwell.store.database import Rows, Transaction, to_micros
from memwell.store.mentions import MENTIONS
from memwell.store.table import is_sqlite
from memwell.store.users import User

_ENDING = ("ended_at", "ended_by")


class View(NamedTuple):
    owner: str
    namespace: str | None = None
    """If given, what other namespaces hold is hidden."""
    filter: Filter | None = None
    expired: tuple[int, ...] = ()
    """The entries that have expired and are not deleted yet."""

    @classmethod
    def of(
        cls,
        tx: Transaction,
        user: User,
        namespace: str | None,
        filter: Filter | None = None,
        now: datetime | None = None,
    ) -> "View":
        """A `now` in the future hides what expires before it. One in the past shows no more."""
        expired: tuple[int, ...] = ()
        if user.expiring:
            at = max(time.time_ns() // 1000, to_micros(now) if now else 0)
            query = "SELECT n FROM entries WHERE owner = ? AND expires_at <= ?"
            expired = tuple(sorted(n for (n,) in tx.execute(query, (user.owner, at))))
        return cls(user.owner, namespace, filter, expired)

    @property
    def is_whole(self) -> bool:
        return self.namespace is None and self.filter is None and not self.expired

    def narrow(self, tx: Transaction, only: Sequence[int] | None = None) -> Transaction:
        """Return `tx` for reading this view, or of that just the entries numbered `only`.

        It applies all but the filter's `where`, which the two databases would read differently.
        """
        if self.is_whole and only is None:
            return tx
        tests, values = self._conditions(tx, only)
        visible = " AND ".join(tests)
        # SQLite would take a bare name for the narrowed table itself.
        schema = "main." if is_sqlite(tx) else ""
        columns, spaces = "*", []
        if self.namespace is not None:
            columns = _as_a_namespace_sees(schema)
            spaces = outdatings.values_of_ending(self.owner, self.namespace) * len(_ENDING)
        tables = (
            f"mentions AS NOT MATERIALIZED (SELECT {columns} FROM {schema}mentions AS m "
            f"WHERE {visible}), "
            f"entries AS NOT MATERIALIZED (SELECT * FROM {schema}entries WHERE {visible})"
        )
        return _Narrowed(tx, tables, [*spaces, *values, *values])

    def narrow_facts(self, tx: Transaction) -> Transaction:
        """Like `narrow`, and with `where` applied, for reading mentions. It reads them all once."""
        if not (self.filter and self.filter.where):
            return self.narrow(tx)
        rows = self.narrow(tx).execute(
            "SELECT n, metadata FROM entries WHERE owner = ? "
            "AND n IN (SELECT n FROM mentions WHERE owner = ?)",
            (self.owner, self.owner),
        )
        wanted = self.filter.matches_metadata
        return self.narrow(tx, [n for n, metadata in rows if wanted(json.loads(metadata or "{}"))])

    def _conditions(
        self, tx: Transaction, only: Sequence[int] | None
    ) -> tuple[list[str], list[object]]:
        # Written so that they favour no index: the planner keeps to the one that a query is for.
        listed = (
            "+n IN (SELECT value FROM json_each(?))"
            if is_sqlite(tx)
            else "n + 0 IN (SELECT CAST(json_array_elements_text(CAST(? AS json)) AS BIGINT))"
        )
        since, until = (self.filter.since, self.filter.until) if self.filter else (None, None)
        conditions = {
            "owner = ?": self.owner,  # Citus picks one shard only if each subquery names it
            "(namespace IS NULL OR namespace = ?)": self.namespace,
            "at + 0 >= ?": since and to_micros(since),
            "at + 0 <= ?": until and to_micros(until),
            f"NOT {listed}": json.dumps(self.expired) if self.expired else None,
            listed: None if only is None else json.dumps(only),
        }
        given = {test: value for test, value in conditions.items() if value is not None}
        return list(given), list(given.values())


@functools.cache
def _as_a_namespace_sees(schema: str) -> str:
    """Return the columns of `mentions`, with the endings that hold only in one namespace."""
    return ", ".join(
        f"{outdatings.ending(name, f'{schema}mentions')} AS {name}" if name in _ENDING else name
        for name in (column.name for column in MENTIONS.columns)
    )


class _Narrowed:
    def __init__(self, tx: Transaction, tables: str, values: Sequence[object]) -> None:
        self._tx, self._tables, self._values = tx, tables, values

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> Rows:
        if not sql.startswith("SELECT"):
            raise TypeError("A narrowed transaction takes only SELECT.")
        return self._tx.execute(f"WITH {self._tables} {sql}", (*self._values, *values))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object:
        raise TypeError("A narrowed transaction takes only SELECT.")

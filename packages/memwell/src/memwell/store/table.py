"""A table whose columns are declared once, as the fields of a NamedTuple.

A field's type gives the column's type, and its default is what older rows get. Mark a field
`Private[...]` if it reveals what was said or by whom: words, vectors, or an id that the caller
chose.

On Postgres this is an ordinary table. SQLite moves rows between pages and leaves stale copies of
them behind, so there the private columns live in side tables whose rows never move. For `entries`:

    entries_rows      the other columns, and the id of a row in each side table
    entries_private   only appended to: a changed value gets a new row
    entries           a view that joins them, so that a SELECT is the same on both databases

When a row of a side table goes out of use, a trigger lists it in the table `discarded`, and
`Sqlite.scrub` later overwrites it with zeros where it lies.
"""

import functools
import sqlite3
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

from memwell.store.database import Transaction, marks

T = TypeVar("T")

Private = Annotated[T, "private"]
"""Text or bytes that must leave the file when deleted. Such a column cannot be indexed."""

PrivateLater = Annotated[T, "later"]
"""A private column that is filled in after its row was written. It has its own side table."""


class Sql(str):
    """A new value for `Table.update` that is an expression, such as `Sql("todo | 1")`."""

    __slots__ = ()


class Column(NamedTuple):
    name: str
    holds: type
    nullable: bool
    default: int | str | None
    side: str | None
    """The side table that holds it on SQLite, if it is private."""

    @classmethod
    def of(cls, name: str, annotation: Any, default: int | str | None) -> "Column":
        annotated = get_origin(annotation) is Annotated
        inner, side = get_args(annotation) if annotated else (annotation, None)
        options = get_args(inner) or (inner,)
        holds = next((each for each in (int, bytes) if each in options), str)
        if side and holds is int:
            raise TypeError(f"{name}: only text and bytes can be private.")
        return cls(name, holds, NoneType in options, default, side)

    def sql_type(self, tx: Transaction) -> str:
        blob = "BLOB" if is_sqlite(tx) else "BYTEA"
        return {int: "BIGINT", str: "TEXT", bytes: blob}[self.holds]

    def definition(self, tx: Transaction) -> str:
        default = "" if self.default is None else f" DEFAULT {self.default!r}"
        return f"{self.name} {self.sql_type(tx)}{'' if self.nullable else ' NOT NULL'}{default}"


def is_sqlite(tx: Transaction) -> bool:
    return isinstance(tx, sqlite3.Connection)


class Table:
    """The columns are the fields of the NamedTuples in `rows`, and those that `more` names.

    In each method, `where` is a condition on any of the columns, with a `?` for each of `values`.
    """

    def __init__(self, name: str, key: Sequence[str], /, *rows: Any, **more: Any) -> None:
        self.name, self.key = name, tuple(key)
        types = dict(ChainMap(more, *(row.__annotations__ for row in rows)))
        defaults = ChainMap(*(row._field_defaults for row in rows))
        self.columns = [Column.of(each, types[each], defaults.get(each)) for each in types]
        self.sides: dict[str, list[str]] = {}
        # Columns that may be huge go last, so that SQLite reads the others without crossing them.
        for column in sorted(self.columns, key=lambda c: (c.name == "text", c.name == "metadata")):
            if column.side:
                self.sides.setdefault(column.side, []).append(column.name)

    def insert(self, tx: Transaction, row: Mapping[str, Any]) -> None:
        row = self._as_stored(tx, dict(row))
        tx.execute(self._insert(tx, row), tuple(row.values()))

    def insert_if_absent(self, tx: Transaction, row: Mapping[str, Any]) -> None:
        if not is_sqlite(tx):
            tx.execute(f"{self._insert(tx, row)} ON CONFLICT DO NOTHING", tuple(row.values()))
        elif not tx.execute(
            f"SELECT 1 FROM {self.name} WHERE {self._by_key}", [row[name] for name in self.key]
        ).fetchone():
            self.insert(tx, row)

    def save(self, tx: Transaction, rows: Iterable[Mapping[str, Any]]) -> None:
        """Insert whole rows, each in place of any that has the same key."""
        if stored := [self._as_stored(tx, dict(row)) for row in rows]:
            changes = ", ".join(f"{n} = excluded.{n}" for n in stored[0] if n not in self.key)
            tx.executemany(
                f"{self._insert(tx, stored[0])} "
                f"ON CONFLICT ({', '.join(self.key)}) DO UPDATE SET {changes}",
                [tuple(row.values()) for row in stored],
            )

    def update(self, tx: Transaction, where: str, values: Sequence[Any], /, **changes: Any) -> int:
        """Change columns of the matching rows, and return the number of those rows."""
        touched = [names for names in self.sides.values() if not changes.keys().isdisjoint(names)]
        if not touched or not is_sqlite(tx):
            return self._set(tx, self._matching(tx, where), values, changes)
        # The new row of a side table also needs the values that do not change.
        others = [name for names in touched for name in names if name not in changes]
        query = f"SELECT {', '.join([*self.key, *others])} FROM {self.name} WHERE {where}"
        rows = tx.execute(query, values).fetchall()
        for row in rows:
            whole = dict(zip(others, row[len(self.key) :], strict=True)) | changes
            self._set(tx, self._by_key, row[: len(self.key)], self._as_stored(tx, whole))
        return len(rows)

    def delete(self, tx: Transaction, where: str, values: Sequence[Any]) -> int:
        """Delete the matching rows, and return their number."""
        statement = f"DELETE FROM {self.rows(tx)} WHERE {self._matching(tx, where)}"
        return tx.execute(statement, values).rowcount

    def rows(self, tx: Transaction) -> str:
        """Name the table itself, for SQL that changes only columns that are not private."""
        return f"{self.name}_rows" if is_sqlite(tx) else self.name

    @property
    def _by_key(self) -> str:
        return " AND ".join(f"{name} = ?" for name in self.key)

    def _matching(self, tx: Transaction, where: str) -> str:
        if not is_sqlite(tx):
            return where
        key = ", ".join(self.key)
        return f"({key}) IN (SELECT {key} FROM {self.name} WHERE {where})"

    def _insert(self, tx: Transaction, row: Mapping[str, Any]) -> str:
        return _insert_sql(self.rows(tx), *row)

    def _set(
        self, tx: Transaction, where: str, values: Sequence[Any], changes: Mapping[str, Any]
    ) -> int:
        each = (f"{name} = {new if isinstance(new, Sql) else '?'}" for name, new in changes.items())
        bound = [new for new in changes.values() if not isinstance(new, Sql)]
        statement = f"UPDATE {self.rows(tx)} SET {', '.join(each)} WHERE {where}"
        return tx.execute(statement, (*bound, *values)).rowcount

    def _as_stored(self, tx: Transaction, row: dict[str, Any]) -> dict[str, Any]:
        """On SQLite, move the row's private values to new side rows, and put in their ids."""
        if not isinstance(tx, sqlite3.Connection):
            return row
        for side, names in self.sides.items():
            if not row.keys().isdisjoint(names):
                private = [row.pop(name, None) for name in names]
                append = _insert_sql(f"{self.name}_{side}", *names)
                empty = private.count(None) == len(private)
                row[f"{side}_row"] = None if empty else tx.execute(append, private).lastrowid
        return row


@functools.cache
def _insert_sql(table: str, *columns: str) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(columns)})"

"""SQLite's side tables for private columns (see table.py): making, wiping and compacting them."""

import shutil

from integrations_common.contract.errors import BackendUnavailable
from memwell.store.database import Transaction
from memwell.store.table import Table

DISCARDED = "CREATE TABLE discarded (side_table TEXT NOT NULL, id INTEGER NOT NULL)"

_STEP_ROWS, _STEP_BYTES = 200, 512 * 1024
_COPIES = 3  # that `split` or `compact` needs room for: one in the file, and two in its journal


def file_size(tx: Transaction) -> int:
    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(tx.execute(size).fetchone()[0])


def require_room(tx: Transaction, doing: str) -> None:
    """Refuse to copy all rows unless the disk has room. A journal that filled it would stay."""
    (path,) = tx.execute("SELECT file FROM pragma_database_list WHERE name = 'main'").fetchone()
    if shutil.disk_usage(path).free < (needed := _COPIES * file_size(tx)):
        raise BackendUnavailable(
            f"{doing} needs {needed / 2**20:,.0f} MB of free disk for a while. Nothing was changed."
        )


def split(tx: Transaction, table: Table) -> None:
    """Replace an ordinary table with its rows table, its side tables and the view of them."""
    name, rows = table.name, table.rows(tx)
    plain = [column for column in table.columns if not column.side]
    definitions = [column.definition(tx) for column in plain]
    definitions += [f"{side}_row INTEGER" for side in table.sides]
    key = ", ".join(table.key)
    tx.execute(f"CREATE TABLE {rows} ({', '.join(definitions)}, PRIMARY KEY ({key})) WITHOUT ROWID")
    selected = [column.name for column in plain]
    for side, names in table.sides.items():
        used = f"coalesce({', '.join(names)}, NULL) IS NOT NULL"
        source = f"SELECT rowid, {', '.join(names)} FROM {name} WHERE {used} ORDER BY rowid"
        _create_side(tx, table, side, f"{name}_{side}", source)
        selected.append(f"CASE WHEN {used} THEN rowid END")
        for trigger, event in (("deleted", "DELETE"), ("changed", f"UPDATE OF {side}_row")):
            tx.execute(
                f"CREATE TRIGGER {name}_{side}_{trigger} AFTER {event} ON {rows} "
                f"WHEN old.{side}_row IS NOT NULL BEGIN "
                f"INSERT INTO discarded VALUES ('{name}_{side}', old.{side}_row); END"
            )
    tx.execute(f"INSERT INTO {rows} SELECT {', '.join(selected)} FROM {name} ORDER BY {key}")
    tx.execute(f"DROP TABLE {name}")
    _create_view(tx, table)


def any_discarded(tx: Transaction) -> bool:
    return tx.execute("SELECT 1 FROM discarded LIMIT 1").fetchone() is not None


def wipe_some(tx: Transaction, tables: list[Table]) -> bool:
    """Overwrite some discarded rows with zeros, and say whether more may be left.

    Each value keeps its size, so SQLite writes over the row where it lies and moves nothing.
    """
    wipes = {
        f"{table.name}_{side}": _wipe(f"{table.name}_{side}", names)
        for table in tables
        for side, names in table.sides.items()
    }
    query = "SELECT rowid, side_table, id FROM discarded ORDER BY rowid LIMIT ?"
    wiped = last = 0
    for place, side_table, id in tx.execute(query, (_STEP_ROWS,)).fetchall():
        wiped += sum(size for (size,) in tx.execute(wipes[side_table], (id,)))
        last = place
        if wiped > _STEP_BYTES:
            break
    tx.execute("DELETE FROM discarded WHERE rowid <= ?", (last,))
    return any_discarded(tx)


def compact(tx: Transaction, tables: list[Table]) -> None:
    """Drop the wiped rows. Deleting them would move their neighbours, so the rest are copied."""
    for table in tables:
        tx.execute(f"DROP VIEW {table.name}")
        for side in table.sides:
            name = f"{table.name}_{side}"
            used = f"id IN (SELECT {side}_row FROM {table.rows(tx)})"
            source = f"SELECT * FROM {name} WHERE {used} ORDER BY id"
            _create_side(tx, table, side, "compacted", source)
            tx.execute(f"DROP TABLE {name}")  # `secure_delete` fills its pages with zeros
            tx.execute(f"ALTER TABLE compacted RENAME TO {name}")
        _create_view(tx, table)
    tx.execute("DELETE FROM discarded")


def _wipe(side_table: str, names: list[str]) -> str:
    zeros = ", ".join(f"{name} = zeroblob(length(CAST({name} AS BLOB)))" for name in names)
    size = " + ".join(f"length({name})" for name in names)
    return f"UPDATE {side_table} SET {zeros} WHERE id = ? RETURNING {size}"


def _create_side(tx: Transaction, table: Table, side: str, name: str, source: str) -> None:
    """Create a side table, and fill it from `source`, a SELECT in order of rising ids."""
    types = {column.name: column.sql_type(tx) for column in table.columns}
    columns = table.sides[side]
    definitions = ", ".join(f"{column} {types[column]}" for column in columns)
    tx.execute(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {definitions})")
    # The rows of a table's first page move once, when that page is full. Two fillers take that
    # move, also in a copy of the file that another program makes with VACUUM.
    filler = "zeroblob((SELECT page_size * 3 / 4 FROM pragma_page_size))"
    tx.execute(f"INSERT INTO {name} (id, {columns[0]}) VALUES (-1, {filler}), (0, {filler})")
    tx.execute(f"INSERT INTO {name} {source}")


def _create_view(tx: Transaction, table: Table) -> None:
    columns = ", ".join(f"{each.side or 'plain'}.{each.name}" for each in table.columns)
    joins = " ".join(
        f"LEFT JOIN {table.name}_{side} AS {side} ON {side}.id = plain.{side}_row"
        for side in table.sides
    )
    tx.execute(
        f"CREATE VIEW {table.name} AS SELECT {columns} FROM {table.rows(tx)} AS plain {joins}"
    )

"""Copying a whole SQLite store into an empty Postgres one, row for row."""

from collections.abc import Callable
from itertools import islice

from integrations_common.contract.errors import ConfigurationError
from memwell.store.database import Database, Transaction, marks
from memwell.store.migrations import OWNED

_SHARED_TABLES = ("tokens", "erasures")
COPIED = (*OWNED, *_SHARED_TABLES)
"""Every table but the format's version and the inspector's sign-ins."""

_ROWS_A_TRIP = 200


def copy_store(source: Database, target: Database, show: Callable[[int], None]) -> dict[str, int]:
    """Copy all or nothing, and return the number of rows in each table. `source` is only read.

    `show` is called with the number of entries that are copied so far.

    Raises:
        ConfigurationError: The target is in use, or something wrote to the source meanwhile.
    """
    with target.write() as out:
        out.execute(f"LOCK TABLE {', '.join(COPIED)} IN EXCLUSIVE MODE")
        if any(out.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchone() for name in COPIED):
            raise ConfigurationError(
                f"{target.name} already holds memories or tokens, so nothing was copied. Name an "
                "empty database, or move single users with `memwell export` and `memwell import`."
            )
        with source.read() as tx:
            state = _state(tx)
            counts = {
                name: _copy(tx, out, name, show if name == "entries" else None) for name in COPIED
            }
        out.execute(f"ANALYZE {', '.join(COPIED)}")  # or the first queries would be planned blind
        with source.read() as tx:
            if _state(tx) != state:
                raise ConfigurationError(
                    f"{source.name} was written to during the copy, so nothing was copied. Stop "
                    "the programs that use it, and try again."
                )
    return counts


def count_entries(db: Database) -> int:
    with db.read() as tx:
        return int(tx.execute("SELECT count(*) FROM entries").fetchone()[0])


def _copy(tx: Transaction, out: Transaction, table: str, show: Callable[[int], None] | None) -> int:
    columns = [each[0] for each in tx.execute(f"SELECT * FROM {table} LIMIT 0").description]
    listed, count = ", ".join(columns), 0
    rows = iter(tx.execute(f"SELECT {listed} FROM {table}"))
    while some := list(islice(rows, _ROWS_A_TRIP)):
        out.executemany(f"INSERT INTO {table} ({listed}) VALUES ({marks(columns)})", some)
        count += len(some)
        if show:
            show(count)
    return count


def _state(tx: Transaction) -> list[int]:
    """Return hashes of which one changes with any write. Each write advances its user's `seq`."""
    queries = [
        "SELECT owner, epoch, seq FROM users",
        *(f"SELECT * FROM {t}" for t in _SHARED_TABLES),
    ]
    return [sum(hash(tuple(row)) for row in tx.execute(query)) for query in queries]

"""Copies of stretches of a user's entries, in the form in which the index loads fastest.

A pack always equals the entries that it covers: whatever changes one of them deletes the pack, in
the same transaction. The entries that no pack covers are read row by row.

On SQLite a deleted pack must leave no byte, and its space must be reused, since one deletion makes
a whole pack obsolete. SQLite moves and leaves copies of only the start of a row, which is less than
a page, and that is `padding`. The rest lies on overflow pages, which `secure_delete` zeroes.
"""

from itertools import accumulate
from typing import NamedTuple

from memwell.store.database import Transaction
from memwell.store.schema import DISTIL, EMBED
from memwell.store.table import is_sqlite

ENTRIES_A_PACK = 256
_KEYWORD_BYTES = 512 * 1024  # a pack of long turns is full sooner
_END = 2**62


class Stretch(NamedTuple):
    """The entries that are numbered above `after`, and at most `last`."""

    after: int = -_END
    last: int = _END


def create(tx: Transaction) -> None:
    blob = "BLOB" if is_sqlite(tx) else "BYTEA"
    tx.execute(
        "CREATE TABLE packs (owner TEXT NOT NULL, after_n BIGINT NOT NULL, last_n BIGINT NOT NULL, "
        f"padding {blob}, content {blob} NOT NULL, PRIMARY KEY (owner, last_n, after_n))"
    )
    if not is_sqlite(tx):  # vectors do not compress, and trying would slow each load
        tx.execute("ALTER TABLE packs ALTER COLUMN content SET STORAGE EXTERNAL")


def read(tx: Transaction, owner: str) -> dict[Stretch, bytes]:
    query = "SELECT after_n, last_n, content FROM packs WHERE owner = ? ORDER BY last_n"
    return {Stretch(after, last): content for after, last, content in tx.execute(query, (owner,))}


def gaps(packed: list[Stretch]) -> list[Stretch]:
    """Return the stretches before, between and after these, which are in order."""
    ends, starts = [-_END, *(each.last for each in packed)], [each.after for each in packed]
    return [Stretch(a, b) for a, b in zip(ends, [*starts, _END], strict=True) if a < b]


def due(tx: Transaction, owner: str) -> Stretch | None:
    """Return entries that fill a pack or close a gap, and that no background work will change."""
    query = "SELECT after_n, last_n FROM packs WHERE owner = ? ORDER BY last_n"
    for gap in gaps(list(map(Stretch._make, tx.execute(query, (owner,))))):
        rows = tx.execute(
            "SELECT n, todo, coalesce(length(keywords), 0) FROM entries "
            "WHERE owner = ? AND n > ? AND n <= ? ORDER BY n LIMIT ?",
            (owner, *gap, ENTRIES_A_PACK),
        ).fetchall()
        sizes = accumulate(size for _, _, size in rows)
        count = min(sum(size < _KEYWORD_BYTES for size in sizes) + 1, ENTRIES_A_PACK)
        if rows and not any(todo & (EMBED | DISTIL) for _, todo, _ in rows[:count]):
            if count <= len(rows):
                return Stretch(gap.after, rows[count - 1][0])
            if gap.last < _END:
                return gap
    return None


def save(tx: Transaction, owner: str, stretch: Stretch, content: bytes) -> None:
    padding = "zeroblob((SELECT page_size FROM pragma_page_size))" if is_sqlite(tx) else "NULL"
    tx.execute(f"INSERT INTO packs VALUES (?, ?, ?, {padding}, ?)", (owner, *stretch, content))


def drop(tx: Transaction, owner: str, first: int = -_END, last: int = _END) -> None:
    """Delete the packs that cover any entry numbered from `first` to `last`."""
    query = "DELETE FROM packs WHERE owner = ? AND last_n >= ? AND after_n < ?"
    tx.execute(query, (owner, first, last))

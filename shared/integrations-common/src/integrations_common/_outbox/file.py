"""The outbox's file: its tables, and how deleted text is wiped from it without a `VACUUM`.

SQLite's `secure_delete` overwrites a deleted row, but misses the stale copies that SQLite leaves
when it moves a row between pages. Only the start of a row ever moves: whatever does not fit its
page is kept in overflow pages, which stay where they are. So each row of `queue` has one page of
padding before its private columns, which pushes those columns into overflow pages. The rest of the
file names a user only by a hash.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from integrations_common._runtime.deadlines import WaitsEndAt, patience
from integrations_common._runtime.singletons import shared
from integrations_common._runtime.sqlite import Migration, SqliteFile
from integrations_common.contract.errors import (
    BackendUnavailable,
    ConfigurationError,
    DeadlineExceeded,
)
from integrations_common.contract.ids import seed

PADDING = "zeroblob((SELECT page_size FROM pragma_page_size))"

_APPLICATION_ID = 0x6D776F62
_BRIEF_SECONDS = 0.25


class OutboxBroken(BackendUnavailable):
    """The outbox's own file cannot be used. This says nothing about the backend."""


class OutboxLocked(OutboxBroken, DeadlineExceeded):
    """Another writer kept the file locked. Its entries will be delivered once that ends."""


def _pad_rows(db: sqlite3.Connection) -> None:
    db.create_function("seed", 2, seed)
    db.execute(
        "INSERT INTO queue SELECT id, destination, seed(destination, scope), service, turns, "
        f"queued_at, facts_only, refusal IS NOT NULL, {PADDING}, scope, refusal, batch FROM queue_1"
    )
    # A file that was used has old text in its free space. `clear_deleted` rewrites it once.
    db.execute(
        "UPDATE upkeep SET deletions = deletions + 1, vacuumed = -1 "
        "WHERE EXISTS (SELECT * FROM sqlite_sequence WHERE name = 'queue_1')"
    )


_MIGRATIONS: tuple[Migration, ...] = (
    (
        """CREATE TABLE queue (
            id INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT NOT NULL, scope TEXT NOT NULL,
            service TEXT NOT NULL, turns INTEGER NOT NULL, queued_at REAL NOT NULL,
            facts_only INTEGER NOT NULL, refusal TEXT, batch TEXT)""",
        "CREATE INDEX queue_order ON queue (destination, scope, facts_only, id)",
        """CREATE TABLE leases (
            destination TEXT NOT NULL, scope TEXT NOT NULL, holder TEXT NOT NULL,
            until REAL NOT NULL, PRIMARY KEY (destination, scope))""",
        # Hashes of every turn that was queued, for services that would store a resent turn twice.
        """CREATE TABLE ledger (
            id INTEGER PRIMARY KEY, owner TEXT NOT NULL, conversation TEXT NOT NULL,
            turn TEXT NOT NULL, fingerprint TEXT NOT NULL, UNIQUE (owner, conversation, turn))""",
        "CREATE INDEX ledger_order ON ledger (owner, conversation, id)",
    ),
    (
        "ALTER TABLE queue RENAME TO queue_1",
        # `owner` is the hash of the destination and the user. Private columns follow `padding`.
        """CREATE TABLE queue (
            id INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT NOT NULL, owner TEXT NOT NULL,
            service TEXT NOT NULL, turns INTEGER NOT NULL, queued_at REAL NOT NULL,
            facts_only INTEGER NOT NULL, refused INTEGER NOT NULL,
            padding BLOB NOT NULL, scope TEXT NOT NULL, refusal TEXT, batch TEXT)""",
        _pad_rows,
        "DROP TABLE queue_1",
        "CREATE INDEX queue_order ON queue (owner, refused, facts_only, id)",
        "DROP TABLE leases",
        "CREATE TABLE leases (owner TEXT PRIMARY KEY, holder TEXT NOT NULL, until REAL NOT NULL)",
    ),
)


class OutboxFile(SqliteFile):
    """The outbox's SQLite file. Every failure to use it raises `OutboxBroken`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, _APPLICATION_ID, _MIGRATIONS)

    def renew(self) -> None:
        super().renew()
        self._bookkeeping = threading.Lock()

    def verify(self) -> None:
        """If the file is locked, leave the check to the first transaction."""
        try:
            with briefly():
                super().verify()
            self._verified = True
        except ConfigurationError as error:
            if not _is_lock(error):
                raise
            self._verified = False

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        with self._usable(), super().read() as db:
            yield db

    @contextmanager
    def write_at_once(self) -> Iterator[sqlite3.Connection]:
        """Like `write`, but for new turns, which must not wait behind bookkeeping.

        Callers of `write` first queue for another lock, so at most one of them is ahead of this
        call.
        """
        with self._usable(), super().write() as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        if not self._bookkeeping.acquire(timeout=patience(_BRIEF_SECONDS)):
            raise OutboxLocked(f"The outbox cannot be used: {self.path} stayed locked.")
        try:
            with self.write_at_once() as db:
                yield db
        finally:
            self._bookkeeping.release()

    def clear_deleted(self, deletions: int) -> None:
        with self.read() as db:
            (vacuumed,) = db.execute("SELECT vacuumed FROM upkeep").fetchone()
        if vacuumed < 0:  # just migrated from format version 1
            self.rewrite()
            with self.write() as db:
                db.execute("UPDATE upkeep SET vacuumed = 0")

    @contextmanager
    def _usable(self) -> Iterator[None]:
        with _own_failures():
            if not self._verified:
                super().verify()
                self._verified = True
            yield


def open_file(path: Path) -> OutboxFile:
    """Return this process's one object for the outbox at `path`.

    Raises:
        ConfigurationError: It is unwritable, corrupt, another program's, or from a newer version.
    """
    file = shared(("outbox", path), lambda: OutboxFile(path))
    file.verify()
    return file


def briefly() -> WaitsEndAt:
    """Inside `with briefly():`, a locked outbox soon raises `OutboxLocked`.

    This replaces the call's deadline, which the backend may have used up.
    """
    return WaitsEndAt(time.monotonic() + _BRIEF_SECONDS)


@contextmanager
def _own_failures() -> Iterator[None]:
    try:
        yield
    except OutboxBroken:
        raise
    except (BackendUnavailable, ConfigurationError) as error:
        kind = OutboxLocked if _is_lock(error) else OutboxBroken
        raise kind(f"The outbox cannot be used: {error}") from error


def _is_lock(error: Exception) -> bool:
    return any(isinstance(each, DeadlineExceeded) for each in (error, error.__cause__))

"""A SQLite file that threads, forked workers and several processes share safely."""

import errno
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from integrations_common._runtime import deadlines
from integrations_common._runtime.deadlines import seconds_until
from integrations_common._runtime.fork import ForkAware, fork_guard
from integrations_common._runtime.switching import quick_switching
from integrations_common.contract.errors import (
    BackendUnavailable,
    ConfigurationError,
    DeadlineExceeded,
)

Migration = Sequence[str | Callable[[Any], None]]
"""The steps of one format version: statements, or functions that take the transaction.

The version's number is its place in the list, from 1.
"""

# Long enough for a process that is starting to outwait another's migration of a large file.
_BUSY_SECONDS = 120.0
_TRY_SECONDS = 0.1  # between two tries for the write lock, a fork can go ahead
_LEAST_PATIENCE = 0.25
_SCRUB_SECONDS = 30.0
_LONGEST_PAUSE = 0.1
_JOURNAL_BYTES = 16 * 2**20  # a journal that grew larger shrinks again once it is emptied
_IDLE_CONNECTIONS = 8
_NEARLY_NO_BYTES = 2**20
_UPKEEP = (
    "CREATE TABLE upkeep (deletions INTEGER, vacuumed INTEGER, scrubbed INTEGER)",
    "INSERT INTO upkeep VALUES (0, 0, 0)",
)


class SqliteFile(ForkAware):
    """Opens, checks and migrates the file. `application_id` tells it from anyone else's.

    Raises:
        ConfigurationError: It is unwritable, corrupt, another program's, or from a newer version.
    """

    def __init__(self, path: Path, application_id: int, migrations: Sequence[Migration]) -> None:
        self.path = path
        self._application_id = application_id
        self._migrations = migrations
        self._inode: int | None = None
        super().__init__()
        self.verify()

    def renew(self) -> None:
        self._idle: list[sqlite3.Connection] = []
        # Writers wait on this lock. SQLite's own wait is a sleep, which often ends well after the
        # file is free.
        self._writing = threading.Lock()

    def before_fork(self) -> None:
        # File locks belong to the process, so a child with a copy of a connection loses commits.
        self.close()

    def at_exit(self) -> None:
        # The last connection folds the journal into the file, which can then be copied alone.
        self.close()

    def close(self) -> None:
        with fork_guard:
            idle, self._idle = self._idle, []
            for connection in idle:
                connection.close()

    def verify(self) -> None:
        """Make sure that the file is there, is ours and is up to date. Cheap when it is."""
        try:
            with fork_guard:
                if self._inode is None or not self._is_same_file():
                    self.close()
                    self._create()
                with self._connection() as connection:
                    if self._version(connection) < len(self._migrations):
                        with _waiting(connection, _patience()):
                            self._migrate(connection)
        except (OSError, BackendUnavailable) as error:
            cause = error.__cause__ or error
            raise ConfigurationError(
                f"Cannot open {self.path}: {_explain(cause, self.path)}"
            ) from error

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """Give one consistent view of the file."""
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """Give a transaction that is on the disk when the block ends.

        Raises:
            DeadlineExceeded: Another writer held the file until the call's deadline.
        """
        give_up_at = time.monotonic() + deadlines.patience(_LEAST_PATIENCE)
        with self._turn_to_write(give_up_at):
            while True:
                with self._connection() as connection:
                    if _begin_writing(connection):
                        yield connection
                        connection.commit()
                        return
                self._check_patience(give_up_at)

    def in_steps(self, step: Callable[[sqlite3.Connection], bool]) -> None:
        """Run `step` in one transaction after another, until it returns False.

        The journal is emptied into the file between the steps, so it needs little free disk.
        """
        while True:
            with self.write() as connection:
                started = time.monotonic()
                more = step(connection)
            if not more:
                return
            # SQLite has no queue of writers. Without a pause, the others would never get the lock.
            time.sleep(min(time.monotonic() - started, _LONGEST_PAUSE))
            with self._connection() as connection:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def owe_scrub(self, transaction: sqlite3.Connection) -> None:
        """Note that text was deleted, so that `scrub` will wipe it from the file and the journal.

        The note is written in the transaction that deletes the text, so a crash cannot lose it.
        """
        transaction.execute("UPDATE upkeep SET deletions = deletions + 1")

    def clear_deleted(self, deletions: int) -> None:
        """Wipe the text of the first `deletions` deletions from the file, but not its journal.

        `secure_delete` misses the copies that SQLite leaves when it moves rows between pages, so
        each subclass deals with those copies in its own way.
        """
        raise NotImplementedError

    def rewrite(self) -> None:
        with self._writing, self._connection() as connection:
            connection.execute("VACUUM")

    def scrub(self, timeout: float | None = None) -> None:
        """Clear deleted text out of the file and its journal, if there is any."""
        with self.read() as connection:
            owed, done = connection.execute("SELECT deletions, scrubbed FROM upkeep").fetchone()
        self.clear_deleted(owed)
        if owed <= done:
            return
        # A checkpoint that meets a reader fails without raising, so its result is checked.
        deadline = time.monotonic() + (_SCRUB_SECONDS if timeout is None else timeout)
        while not self._truncate_journal():
            if time.monotonic() > deadline:
                raise DeadlineExceeded(
                    f"The rows are deleted, but another program is reading {self.path}, so their "
                    "text is still in its journal. Close that program and run `memwell flush`."
                )
            time.sleep(0.02)
        with self.write() as connection:
            connection.execute("UPDATE upkeep SET scrubbed = max(scrubbed, ?)", (owed,))

    def problems(self) -> list[str]:
        """Run SQLite's integrity check."""
        with self.read() as connection:
            rows = connection.execute("PRAGMA integrity_check(10)")
            return [problem for (problem,) in rows if problem != "ok"]

    @contextmanager
    def _turn_to_write(self, give_up_at: float) -> Iterator[None]:
        """Wait behind this process's other writers. Callers are normally outside `fork_guard`."""
        lock = self._writing
        if not lock.acquire(timeout=_TRY_SECONDS):
            with quick_switching:
                # A thread inside the guard wakes often, to check whether it is holding up a fork.
                while not lock.acquire(
                    timeout=_TRY_SECONDS if fork_guard.is_inside else seconds_until(give_up_at)
                ):
                    self._check_patience(give_up_at)
        try:
            yield
        finally:
            lock.release()

    def _check_patience(self, give_up_at: float) -> None:
        if not seconds_until(give_up_at) or fork_guard.holds_up_a_fork():
            raise self._locked()

    def _locked(self) -> DeadlineExceeded:
        return DeadlineExceeded(f"{self.path} stayed locked by another writer.")

    def _truncate_journal(self) -> bool:
        with self._connection() as connection:
            return _checkpoint(connection)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with fork_guard:
            try:
                connection = self._borrow()
                try:
                    yield connection
                except sqlite3.OperationalError as error:
                    _free_the_disk(connection, error)
                    raise
                finally:
                    connection.rollback()
                    if len(self._idle) < _IDLE_CONNECTIONS:
                        self._idle.append(connection)
                    else:
                        connection.close()
            except sqlite3.DatabaseError as error:
                if _code(error) == sqlite3.SQLITE_BUSY:
                    raise self._locked() from error
                raise BackendUnavailable(f"{self.path}: {_explain(error, self.path)}") from error

    def _borrow(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            connection = sqlite3.connect(
                self.path, timeout=_patience(), isolation_level=None, check_same_thread=False
            )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            # On macOS a plain fsync leaves the data in the drive's cache. Others ignore these.
            connection.execute("PRAGMA fullfsync = ON")
            connection.execute("PRAGMA checkpoint_fullfsync = ON")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(f"PRAGMA journal_size_limit = {_JOURNAL_BYTES}")
            connection.execute(f"PRAGMA busy_timeout = {int(_BUSY_SECONDS * 1000)}")
        except sqlite3.DatabaseError:
            connection.close()
            raise
        return connection

    def _is_same_file(self) -> bool:
        try:
            return self.path.stat().st_ino == self._inode
        except FileNotFoundError:
            return False

    def _create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Never open an existing file: closing any handle drops this process's SQLite locks on it.
        if not self.path.exists():
            self.path.touch(mode=0o600)
        if self.path.is_dir():
            raise IsADirectoryError("it is a folder. Name a file in it.")
        if not all(os.access(path, os.W_OK) for path in (self.path, self.path.parent)):
            raise PermissionError("the file or its folder is not writable.")
        self._inode = self.path.stat().st_ino

    def _version(self, connection: sqlite3.Connection) -> int:
        owner, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if version > len(self._migrations) and owner in (0, self._application_id):
            raise ConfigurationError(
                f"{self.path} has format version {version}, from a newer version of memwell; "
                f"this one reads up to {len(self._migrations)}. Upgrade memwell."
            )
        if owner != self._application_id and (owner or version or tables):
            raise ConfigurationError(
                f"{self.path} is another program's database. Give memwell a file of its own."
            )
        return int(version)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        _use_wal(connection)
        connection.execute("BEGIN IMMEDIATE")
        version = self._version(connection)  # another process may have got there first
        for migration in ([] if version else [_UPKEEP]) + [*self._migrations[version:]]:
            for step in migration:
                connection.execute(step) if isinstance(step, str) else step(connection)
        connection.execute(f"PRAGMA application_id = {self._application_id}")
        connection.execute(f"PRAGMA user_version = {len(self._migrations)}")
        connection.commit()
        if version:  # the journal may now be larger than the file was
            _checkpoint(connection)


def _code(error: BaseException) -> int:
    """Return SQLite's primary result code, or 0."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _patience() -> float:
    return deadlines.patience(_LEAST_PATIENCE, _BUSY_SECONDS)


@contextmanager
def _waiting(connection: sqlite3.Connection, seconds: float) -> Iterator[None]:
    """In this block, SQLite waits that long for another process's lock."""
    (usual,) = connection.execute("PRAGMA busy_timeout").fetchone()
    connection.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout = {usual}")


def _begin_writing(connection: sqlite3.Connection) -> bool:
    """Try briefly for the file's write lock. False if another process keeps it."""
    connection.execute(f"PRAGMA busy_timeout = {int(_TRY_SECONDS * 1000)}")
    try:
        connection.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if _code(error) != sqlite3.SQLITE_BUSY:
            raise
    finally:
        connection.execute(f"PRAGMA busy_timeout = {int(_BUSY_SECONDS * 1000)}")
    return connection.in_transaction


def _free_the_disk(connection: sqlite3.Connection, error: sqlite3.OperationalError) -> None:
    """After a write that found the disk full, give back the space that it took in the journal."""
    if _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        with suppress(sqlite3.DatabaseError):
            connection.rollback()
            _checkpoint(connection)


def _checkpoint(connection: sqlite3.Connection) -> bool:
    """Empty the journal into the file and cut it to nothing. False if a reader is in the way."""
    # The checkpoint holds up writers while it waits, so it waits only briefly each time.
    with _waiting(connection, 0.2):
        return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def _use_wal(connection: sqlite3.Connection) -> None:
    """Switch the journal. When two processes do so at once, SQLite fails one without waiting."""
    deadline = time.monotonic() + deadlines.patience(_LEAST_PATIENCE)
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _is_disk_full(error: BaseException, path: Path) -> bool:
    """With no room for the journal's index, SQLite reports only a "disk I/O error"."""
    if _code(error) == sqlite3.SQLITE_IOERR:
        with suppress(OSError):
            return shutil.disk_usage(path.parent).free < _NEARLY_NO_BYTES
    return _code(error) == sqlite3.SQLITE_FULL or getattr(error, "errno", 0) == errno.ENOSPC


def _explain(error: BaseException, path: Path) -> str:
    if _is_disk_full(error, path):
        return "the disk is full. Free a few MB and try again: even a deletion needs them."
    if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return f"it is corrupt, or no memwell file ({error}). Restore it from a backup."
    if isinstance(error, OSError) and error.strerror:
        return f"it is not writable there ({error.strerror}: {error.filename})."
    return str(error)

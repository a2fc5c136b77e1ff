"""What the store needs of a database, and how SQLite gives it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Protocol

from integrations_common.engine_support import SqliteFile
from memwell.store.schema import migrations

_APPLICATION_ID = 0x6D77656C
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...

    def __iter__(self) -> Iterator[Any]: ...


class Transaction(Protocol):
    """Takes SQL with `?` for each value."""

    def execute(self, sql: str, values: Sequence[Any] = ..., /) -> Rows: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(Protocol):
    """A failure raises `BackendUnavailable`; in `verify`, a wrong set-up `ConfigurationError`."""

    name: str
    """Where it is, with no password."""

    def verify(self) -> None:
        """Make sure that it is ours and migrated. Runs for each `Memory`, so it must be cheap."""

    def read(self) -> AbstractContextManager[Transaction]:
        """Give one consistent view."""

    def write(self) -> AbstractContextManager[Transaction]:
        """Give a transaction that is durable when the block ends."""

    def claim(self, job: str) -> AbstractContextManager[bool]:
        """Try for the sole right to a background job. It ends with the process, at the latest."""

    def owe_scrub(self, transaction: Any) -> None:
        """Note that this transaction deletes text."""

    def scrub(self, timeout: float | None = None) -> None:
        """Clear deleted text out of the files, as far as this database can promise."""

    def problems(self) -> list[str]:
        """Check integrity."""

    def close(self) -> None:
        """Let go of connections. A later call opens them again."""


class Sqlite(SqliteFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _APPLICATION_ID, migrations("BLOB"))
        self.name = f"sqlite:///{path}"

    def claim(self, job: str) -> AbstractContextManager[bool]:
        # A lease would outlast a killed process. Work done twice is merely not committed twice.
        return nullcontext(True)


def marks(values: Sequence[object]) -> str:
    """Return `?, ?, ?` for these values."""
    return ", ".join("?" * len(values))


def to_micros(at: datetime) -> int:
    return (at - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND

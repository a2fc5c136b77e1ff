"""What the store needs of a database."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...

    @property
    def description(self) -> Any: ...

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

    def in_steps(self, step: Callable[[Transaction], bool]) -> None:
        """Run `step` in one transaction after another, until it returns False.

        This is for large deletions. Other writers get a turn between the steps.
        """

    def claim(self, job: str) -> AbstractContextManager[bool]:
        """Try for the sole right to a background job. It ends with the process, at the latest."""

    def owe_scrub(self, transaction: Any) -> None:
        """Note that this transaction deletes text, which `scrub` must clear out of the files."""

    def scrub(self, timeout: float | None = None) -> None:
        """Clear deleted text out of the files, as far as this database can promise."""

    def vacuum(self) -> tuple[int, int]:
        """Give the space of deleted rows back, and return the size in bytes before and after."""

    def problems(self) -> list[str]:
        """Check integrity."""

    def close(self) -> None:
        """Let go of connections. A later call opens them again."""


def marks(values: Sized) -> str:
    """Return `?, ?, ?` for these values."""
    return ", ".join("?" * len(values))


def to_micros(at: datetime) -> int:
    return (at - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND

"""A connection to Postgres that gives up on a server that has gone silent."""

import functools
import time
from collections.abc import Generator, Iterable, Sequence
from typing import Any, TypeVar

import psycopg

from integrations_common.contract.errors import DeadlineExceeded
from integrations_common.engine_support import deadlines, fork_guard
from memwell.store.database import Rows

T = TypeVar("T")

_LONGEST_STATEMENT = 600.0  # for a call with no deadline, such as a count of the whole store


class Connection(psycopg.Connection[Any]):
    """Postgres's own timeouts do not help when it is frozen, and its kernel still answers TCP.

    An answer that keeps arriving is never cut off. Only silence is.
    """

    patience = deadlines.LONGEST_WAIT
    """The seconds of silence after which the connection is dropped."""

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._watched(gen), *args, **kwargs)

    def adapt_to_pooler(self) -> None:
        """Prepare no statements behind a pooler: the next transaction may go to another server."""
        [(process,)] = self.execute("SELECT pg_backend_pid()").fetchall()
        if process != self.info.backend_pid:  # a pooler makes this number up
            self.prepare_threshold = None

    def _watched(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg sends its generators what the socket is ready for, or 0 every tenth second."""
        ready, heard_at = None, time.monotonic()
        while True:
            try:
                wanted = steps.send(ready)
            except StopIteration as finished:
                result: T = finished.value
                return result
            if ready := (yield wanted):
                heard_at = time.monotonic()
            elif time.monotonic() > heard_at + self.patience or (
                time.monotonic() > heard_at + 1 and fork_guard.holds_up_a_fork()
            ):
                self.pgconn.finish()
                raise DeadlineExceeded(
                    f"Postgres was silent for {time.monotonic() - heard_at:.1f} s."
                )


class PostgresTransaction:
    """A statement may be silent until the call's deadline, and for `least_patience` seconds."""

    def __init__(self, connection: Connection, least_patience: float) -> None:
        self._connection = connection
        self._least_patience = least_patience

    def execute(self, statement: str, values: Sequence[Any] = (), /) -> Rows:
        return self._patient().execute(_translate(statement), values, binary=True)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._patient().cursor().executemany(_translate(statement), rows)

    def commit(self) -> None:
        self._patient().commit()

    def _patient(self) -> Connection:
        patience = deadlines.patience(self._least_patience, _LONGEST_STATEMENT)
        self._connection.patience = max(patience, self._least_patience)
        return self._connection


def explain(error: psycopg.Error) -> str:
    # The first line only: a later one may quote a row's text.
    return str(error).partition("\n")[0]


@functools.lru_cache(maxsize=512)
def _translate(statement: str) -> bytes:
    return statement.replace("%", "%%").replace("?", "%s").encode()

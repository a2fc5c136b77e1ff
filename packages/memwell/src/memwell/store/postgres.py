"""The store's database on Postgres."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from integrations_common.contract.errors import BackendUnavailable, ConfigurationError, Unsupported
from integrations_common.engine_support import ForkAware, Pool, deadlines, faults, fork_guard
from memwell.store.database import Transaction

try:
    import psycopg
    from psycopg_pool import ConnectionPool

    from memwell.store.postgres_address import Address
    from memwell.store.postgres_connection import Connection, PostgresTransaction, explain
    from memwell.store.postgres_setup import set_up
except ImportError as error:
    raise ConfigurationError(
        "Postgres needs memwell's extra `postgres`. In a clone: "
        "uv pip install './packages/memwell[postgres]'"
    ) from error

_CONNECTIONS = 16
_WAIT_SECONDS = 3.0  # for a free connection
# The seconds of silence that are allowed even past a call's deadline. A read gets long, because
# the next recall can use the index that this one was too late to finish loading.
_TO_BEGIN, _TO_WRITE, _TO_READ = 0.25, 0.75, 10.0

# Otherwise the pool prints each failed reconnection, where we log an outage once.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())

# A forked child may neither use nor close its parent's sockets.
_inherited: list[object] = []


def name_of(url: str) -> str:
    """Return the store's `name` without connecting."""
    return Address.of(url).name


class Postgres(ForkAware):
    """The tables live in the schema `memwell`, unless the URL's options set a `search_path`.

    If the database is down at first, it is checked and migrated by the first call that reaches it.

    Raises:
        ConfigurationError: The URL, the login or the rights are wrong, or the tables are newer.
    """

    _pool: "ConnectionPool[Connection] | None" = None

    def __init__(self, url: str) -> None:
        self._address = Address.of(url)
        self.name = self._address.name
        self._is_set_up = False
        self._late_set_up = Pool("memwell-postgres", 1)
        super().__init__()
        try:
            self._set_up()
        except BackendUnavailable as error:
            faults.report("Postgres cannot be reached yet", error)

    def renew(self) -> None:
        if self._pool:
            _inherited.append(self._pool)
        self._pool = None
        self._lock = threading.Lock()

    def at_exit(self) -> None:
        self.close()

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close(timeout=0.5)

    def verify(self) -> None:
        """It is checked only once, because an outage must not fail or delay a later `Memory`."""

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", _TO_READ)

    def write(self) -> AbstractContextManager[Transaction]:
        # Each statement must see what the last holder of the user's row committed.
        return self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED", _TO_WRITE)

    def in_steps(self, step: Callable[[Transaction], bool]) -> None:
        more = True
        while more:
            with self.write() as tx:
                more = step(tx)

    @contextmanager
    def claim(self, job: str) -> Iterator[bool]:
        with self.write() as tx:
            lock = "SELECT pg_try_advisory_xact_lock(hashtextextended(current_schema() || ?, 0))"
            yield tx.execute(lock, (job,)).fetchone()[0]

    def owe_scrub(self, transaction: Any) -> None:
        """Postgres's files, journal and backups are its operator's. Only the rows go."""

    def scrub(self, timeout: float | None = None) -> None:
        """There is nothing to do: see `owe_scrub`."""

    def vacuum(self) -> tuple[int, int]:
        raise Unsupported("Postgres reuses the space of deleted rows by itself, with autovacuum.")

    def problems(self) -> list[str]:
        with self.read() as tx:
            lax = "SELECT name FROM pg_settings WHERE name IN (?, ?) AND setting = 'off'"
            rows = tx.execute(lax, ("fsync", "synchronous_commit"))
            return [f"{name} is off, so a crash can lose acknowledged turns." for (name,) in rows]

    @contextmanager
    def _transaction(self, begin: str, least_patience: float) -> Iterator[Transaction]:
        try:
            pool = self._pool or self._open_pool()
            connection = _begin(pool, f"{begin}; {self._address.settings}")
            try:
                yield (tx := PostgresTransaction(connection, least_patience))
                tx.commit()
            except BaseException:
                with suppress(psycopg.Error, BackendUnavailable):  # the first error says more
                    connection.rollback()
                raise
            finally:
                pool.putconn(connection)
        except psycopg.Error as error:
            raise BackendUnavailable(f"{self.name}: {explain(error)}") from None

    def _set_up(self) -> None:
        if not self._is_set_up:
            set_up(self._address)
            self._is_set_up = True

    def _open_pool(self) -> "ConnectionPool[Connection]":
        if not self._is_set_up:
            try:  # on another thread, so that a migration goes on after its caller has given up
                self._late_set_up.within(deadlines.patience(_TO_BEGIN), self._set_up)
            except ConfigurationError as error:  # turns wait in the outbox until it is put right
                raise BackendUnavailable(str(error)) from None
        with fork_guard, self._lock:
            self._pool = self._pool or ConnectionPool(
                connection_class=Connection,
                kwargs=self._address.parameters,
                configure=Connection.adapt_to_pooler,
                min_size=1,
                max_size=_CONNECTIONS,
                # Its pauses double without limit, so it starts afresh often to notice a restart.
                reconnect_timeout=_WAIT_SECONDS,
                open=True,
            )
            return self._pool


def _begin(pool: "ConnectionPool[Connection]", statements: str) -> Connection:
    """Start a transaction, passing over connections that a restart of the database broke."""
    for _ in range(_CONNECTIONS + 1):
        connection = pool.getconn(min(deadlines.patience(_TO_BEGIN), _WAIT_SECONDS))
        connection.patience = deadlines.patience(_TO_BEGIN)
        try:
            connection.execute(statements.encode(), prepare=False)
        except BaseException as error:
            connection.close()
            pool.putconn(connection)
            if not isinstance(error, psycopg.OperationalError):
                raise
        else:
            return connection
    raise psycopg.OperationalError("every connection is broken")

"""The store's database on Postgres."""

import functools
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from integrations_common.contract.errors import BackendUnavailable, ConfigurationError, Unsupported
from integrations_common.engine_support import ForkAware, fork_guard
from memwell.store.database import Rows, Transaction
from memwell.store.migrations import migrations

try:
    import psycopg
    from psycopg import sql
    from psycopg.conninfo import conninfo_to_dict
    from psycopg_pool import ConnectionPool
except ImportError as error:
    raise ConfigurationError(
        "Postgres needs memwell's extra `postgres`. In a clone: "
        "uv pip install './packages/memwell[postgres]'"
    ) from error

_CONNECTIONS = 16
_WAIT_SECONDS = 3
_LOCK_TIMEOUT = "-c lock_timeout=5s"  # then a turn goes to the outbox, and its caller goes on
_DEFAULTS: dict[str, Any] = {
    "application_name": "memwell",
    "connect_timeout": _WAIT_SECONDS,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 15,
    "client_encoding": "utf8",
}

# Otherwise the pool prints each failed reconnection, where we log an outage once.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())

# A forked child may neither use nor close its parent's sockets.
_inherited: list[object] = []


class Postgres(ForkAware):
    """The tables live in the schema `memwell`, unless the URL's options set a `search_path`.

    Raises:
        ConfigurationError: It cannot be reached, or its tables are from a newer version.
    """

    _pool: "ConnectionPool[Any] | None" = None

    def __init__(self, url: str) -> None:
        try:
            given: dict[str, Any] = conninfo_to_dict(url)
        except psycopg.Error:
            # libpq's own message would repeat the URL, password and all.
            raise ConfigurationError(
                "The Postgres URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
            ) from None
        options = given.get("options", "")
        self._schema = None if "search_path" in options else "memwell"
        self._parameters: dict[str, Any] = _DEFAULTS | given | {"autocommit": True}
        ours = _LOCK_TIMEOUT + (f" -c search_path={self._schema}" if self._schema else "")
        self._parameters["options"] = f"{ours} {options}".strip()
        super().__init__()
        try:
            with psycopg.connect(**self._parameters) as connection, connection.transaction():
                schema, info = self._migrate(connection), connection.info
                # As libpq resolved them: the URL alone may name a service, or nothing at all.
                self.name = f"postgresql://{info.host}:{info.port}/{info.dbname} ({schema})"
        except psycopg.Error as error:
            raise ConfigurationError(
                f"Cannot open the Postgres database: {_explain(error)}"
            ) from None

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
        """It was checked when it was opened, and an outage must not fail a later `Memory`."""

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def write(self) -> AbstractContextManager[Transaction]:
        # Each statement must see what the last holder of the user's row committed.
        return self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED")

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
        """Nothing is owed."""

    def vacuum(self) -> tuple[int, int]:
        raise Unsupported("Postgres reuses the space of deleted rows by itself, with autovacuum.")

    def problems(self) -> list[str]:
        with self.read() as tx:
            lax = "SELECT name FROM pg_settings WHERE name IN (?, ?) AND setting = 'off'"
            rows = tx.execute(lax, ("fsync", "synchronous_commit"))
            return [f"{name} is off, so a crash can lose acknowledged turns." for (name,) in rows]

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        try:
            pool = self._pool or self._open_pool()
            connection = _begin(pool, begin)
            try:
                yield _Transaction(connection)
                connection.commit()
            except BaseException:
                if not connection.closed:
                    connection.rollback()
                raise
            finally:
                pool.putconn(connection)
        except psycopg.Error as error:
            raise BackendUnavailable(f"{self.name}: {_explain(error)}") from None

    def _open_pool(self) -> "ConnectionPool[Any]":
        with fork_guard, self._lock:
            self._pool = self._pool or ConnectionPool(
                kwargs=self._parameters,
                min_size=1,
                max_size=_CONNECTIONS,
                timeout=_WAIT_SECONDS,
                # Its pauses double without limit, so it starts afresh often to notice a restart.
                reconnect_timeout=_WAIT_SECONDS,
                open=True,
            )
            return self._pool

    def _migrate(self, connection: psycopg.Connection[Any]) -> str:
        """Bring the tables up to date, and return their schema."""
        tx, known = _Transaction(connection), migrations("BYTEA")
        tx.execute("SET LOCAL lock_timeout = 0")
        tx.execute("SELECT pg_advisory_xact_lock(hashtextextended('memwell migrations', 0))")
        # Asked first, because IF NOT EXISTS needs the right to create even when it does nothing.
        if self._schema and not tx.execute("SELECT current_schema()").fetchone()[0]:
            connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(self._schema)))
        if not tx.execute("SELECT to_regclass('format_versions')").fetchone()[0]:
            tx.execute("CREATE TABLE format_versions (version INTEGER PRIMARY KEY)")
        version = tx.execute("SELECT coalesce(max(version), 0) FROM format_versions").fetchone()[0]
        if version > len(known):
            raise ConfigurationError(
                f"The Postgres database has format version {version}, from a newer version of "
                f"memwell; this one reads up to {len(known)}. Upgrade memwell."
            )
        for number, migration in enumerate(known[version:], version + 1):
            for step in migration:
                tx.execute(step) if isinstance(step, str) else step(tx)
            tx.execute("INSERT INTO format_versions VALUES (?)", (number,))
        return str(tx.execute("SELECT current_schema()").fetchone()[0])


def _begin(pool: "ConnectionPool[Any]", begin: str) -> Any:
    """Start a transaction, passing over connections that a restart of the database broke."""
    for _ in range(_CONNECTIONS + 1):
        connection = pool.getconn()
        try:
            connection.execute(begin)
        except psycopg.OperationalError:
            pool.putconn(connection)
        else:
            return connection
    raise psycopg.OperationalError("every connection is broken")


class _Transaction:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def execute(self, statement: str, values: Sequence[Any] = (), /) -> Rows:
        return self._connection.execute(_translate(statement), values, binary=True)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._connection.cursor().executemany(_translate(statement), rows)


@functools.lru_cache(maxsize=512)
def _translate(statement: str) -> bytes:
    return statement.replace("%", "%%").replace("?", "%s").encode()


def _explain(error: psycopg.Error) -> str:
    # The first line only: a later one may quote a row's text.
    return str(error).partition("\n")[0]

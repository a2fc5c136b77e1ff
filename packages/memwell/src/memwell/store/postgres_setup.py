"""The first connection to Postgres: checking the set-up, and bringing the tables up to date."""

import math
import re

import psycopg
from psycopg import sql

from integrations_common.contract.errors import BackendUnavailable, ConfigurationError
from memwell.store import citus
from memwell.store.migrations import migrations
from memwell.store.postgres_address import DEFAULT_SCHEMA, Address
from memwell.store.postgres_connection import Connection, PostgresTransaction, explain

_FIRST_ANSWER_SECONDS = 2.0
# libpq gives no error code for a failed connection. What these words miss counts as an outage,
# which is logged with its cause and loses nothing.
_WRONG_SET_UP = re.compile(
    r"password|authentication|pg_hba|does not exist|no such (database|user)|permission denied for"
    r"|not permitted to log in|certificate|not support SSL|invalid|unrecognized|unsupported"
    r"|definition of service|service file",
    re.IGNORECASE,
)


def set_up(address: Address) -> None:
    """Make sure that the database can be used.

    Raises:
        ConfigurationError: The login or the role's rights are wrong, or the tables are newer.
        BackendUnavailable: It is down, frozen, starting or full.
    """
    try:
        with Connection.connect(**address.parameters) as connection:
            connection.patience, connection.prepare_threshold = _FIRST_ANSWER_SECONDS, None
            connection.execute(f"BEGIN; {address.settings}".encode())
            _migrate(connection, address)
    except psycopg.OperationalError as error:
        if not _WRONG_SET_UP.search(explain(error)):
            raise BackendUnavailable(f"{address.name}: {explain(error)}") from None
        raise _cannot_open(explain(error)) from None
    except psycopg.Error as error:
        raise _cannot_open(explain(error)) from None


def _cannot_open(cause: str) -> ConfigurationError:
    return ConfigurationError(f"Cannot open the Postgres database: {cause}")


def _migrate(connection: Connection, address: Address) -> None:
    known = migrations("BYTEA")
    tx = PostgresTransaction(
        connection, math.inf
    )  # a migration takes as long as the store is large
    tx.execute("SET LOCAL lock_timeout = 0")
    tx.execute("SELECT pg_advisory_xact_lock(hashtextextended('memwell migrations', 0))")
    # Asked first, because IF NOT EXISTS needs the right to create even when it does nothing.
    if not tx.execute("SELECT current_schema()").fetchone()[0]:
        if address.schema != DEFAULT_SCHEMA:
            raise _cannot_open(
                f"the schema {address.schema} does not exist, or is not this role's."
            )
        connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(address.schema)))
    version = _version(tx, len(known))  # another process may have got there first
    if not _has_versions(tx):
        tx.execute("CREATE TABLE format_versions (version INTEGER PRIMARY KEY)")
    for number, migration in enumerate(known[version:], version + 1):
        for step in migration:
            tx.execute(step) if isinstance(step, str) else step(tx)
        tx.execute("INSERT INTO format_versions VALUES (?)", (number,))
    if 0 < version < len(known) and citus.is_distributed(tx):
        citus.distribute(tx)  # the tables that are new


def _has_versions(tx: PostgresTransaction) -> bool:
    return bool(tx.execute("SELECT to_regclass('format_versions')").fetchone()[0])


def _version(tx: PostgresTransaction, newest: int) -> int:
    if not _has_versions(tx):
        return 0
    version: int = tx.execute("SELECT coalesce(max(version), 0) FROM format_versions").fetchone()[0]
    if version > newest:
        raise ConfigurationError(
            f"The Postgres database has format version {version}, from a newer version of "
            f"memwell; this one reads up to {newest}. Upgrade memwell."
        )
    return version

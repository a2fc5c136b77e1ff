"""A pytest plugin: `-p postgres_fixtures`.

`TEST_POSTGRES_URL` names a database to test against, in place of a cluster that is started here.
Each test gets a schema of its own in it. If the database has Citus, the tables are distributed.
"""

import os
import secrets

import psycopg
import pytest
from postgres_cluster import Cluster, binaries, pgbouncer_binary

from integrations_common._policy.shared_state import close_all
from memwell.connect import database
from memwell.store import citus
from memwell.store.postgres_connection import Connection, PostgresTransaction

_GIVEN = os.environ.get("TEST_POSTGRES_URL")
_SHARDS = 4


@pytest.fixture(scope="session")
def postgres():
    """A running cluster. A test that stops it must start it again."""
    if not binaries():
        _lacking("Postgres is not installed: `initdb` was not found")
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def bare_postgres_url(request):
    """A schema with no tables. A test that stops or freezes `postgres` gets one in that cluster."""
    if not _GIVEN or "postgres" in request.fixturenames:
        yield request.getfixturevalue("postgres").new_schema()
        return
    name = f"memwell_test_{secrets.token_hex(6)}"
    with psycopg.connect(_GIVEN, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    yield f"{_GIVEN}{'&' if '?' in _GIVEN else '?'}options=-csearch_path%3D{name}"
    close_all()  # or background work would miss its tables
    with psycopg.connect(_GIVEN, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def postgres_url(bare_postgres_url):
    if is_given(bare_postgres_url):
        database(bare_postgres_url).close()  # creates the tables
        distribute_if_citus(bare_postgres_url)
    return bare_postgres_url


def is_given(url):
    return bool(_GIVEN) and url.startswith(_GIVEN)


def distribute_if_citus(url):
    """Distribute the tables as they are, in any format version, if the database has Citus."""
    if is_given(url):
        with Connection.connect(url) as connection:
            if citus.is_installed(tx := PostgresTransaction(connection, 60)):
                citus.distribute(tx, _SHARDS)


@pytest.fixture(params=["session", "transaction"])
def pooled(request, postgres):
    """Turns a URL of the cluster into the same by way of PgBouncer, in each of its modes."""
    if not pgbouncer_binary():
        _lacking("PgBouncer is not installed")
    with postgres.pgbouncer(request.param) as port:
        yield lambda url: url.replace(f":{postgres.port}/", f":{port}/")


def _lacking(reason):
    pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)

"""A pytest plugin: `-p postgres_fixtures`."""

import os

import pytest
from postgres_cluster import Cluster, binaries, pgbouncer_binary


@pytest.fixture(scope="session")
def postgres():
    """A running cluster. A test that stops it must start it again."""
    if not binaries():
        _lacking("Postgres is not installed: `initdb` was not found")
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_schema()


@pytest.fixture(params=["session", "transaction"])
def pooled(request, postgres):
    """Turns a URL of the cluster into the same by way of PgBouncer, in each of its modes."""
    if not pgbouncer_binary():
        _lacking("PgBouncer is not installed")
    with postgres.pgbouncer(request.param) as port:
        yield lambda url: url.replace(f":{postgres.port}/", f":{port}/")


def _lacking(reason):
    pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)

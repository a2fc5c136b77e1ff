"""A pytest plugin: `-p postgres_fixtures`."""

import os

import pytest
from postgres_cluster import Cluster, binaries


@pytest.fixture(scope="session")
def postgres():
    """A running cluster. A test that stops it must start it again."""
    if not binaries():
        reason = "Postgres is not installed: `initdb` was not found"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_schema()

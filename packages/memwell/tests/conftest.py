import os

import pytest
from engine_helpers import open_memory
from postgres_cluster import Cluster, binaries

from memwell.models.loader import loader_for
from memwell.settings import Settings


@pytest.fixture(scope="session", autouse=True)
def model_folder():
    """Download the model once, so that no test's deadline depends on the network."""
    loader = loader_for(Settings.from_environment().model_dir)
    loader.require()
    return loader.folder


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


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """An empty store on each database in turn."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def memory(url):
    return open_memory(url)

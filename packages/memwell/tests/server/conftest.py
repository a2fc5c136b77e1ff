import pytest
from server_helpers import Served


@pytest.fixture
def server(sqlite_url):
    with Served(sqlite_url) as served:
        yield served


@pytest.fixture
def token(server):
    return server.token("alice")

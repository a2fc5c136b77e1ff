import pytest
from memwell_server import ServerProcess, create_token
from stand_ins.tdam import TdamStandIn

from integrations_common import Memory


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    store = f"sqlite:///{tmp_path_factory.mktemp('server') / 'memory.db'}"
    token = create_token(store, "--user", "billing-team", "--shared", "handbook")
    with ServerProcess(store) as process:
        process.token, process.store = token, store
        yield process


@pytest.fixture
def server(running):
    """A memwell server that knows nothing of `billing-team`, whose `token` it carries."""
    running.memory = Memory("billing-team", running.url_with(running.token), recall_timeout=30)
    running.memory.erase()
    return running


@pytest.fixture
def stand_in():
    with TdamStandIn() as gateway:
        yield gateway

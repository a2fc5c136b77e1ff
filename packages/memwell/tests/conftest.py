import pytest
from engine_helpers import open_memory

from memwell.models.loader import loader_for
from memwell.settings import Settings


@pytest.fixture(scope="session", autouse=True)
def model_folder():
    """Download the model once, so that no test's deadline depends on the network."""
    loader = loader_for(Settings.from_environment().model_dir)
    loader.require()
    return loader.folder


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """An empty store on each database in turn."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def memory(url):
    return open_memory(url)

import pytest
from engine_helpers import open_memory

from memwell.models.loader import loader_for
from memwell.models.reading import Reader
from memwell.settings import Settings


@pytest.fixture(scope="session", autouse=True)
def model_folder():
    """Download the model once, so that no test's deadline depends on the network."""
    loader = loader_for(Settings.from_environment().model_dir)
    loader.require()
    return loader.folder


@pytest.fixture(scope="session")
def reader():
    """Both built-in models. The first use downloads the multilingual one."""
    return Reader.complete()


@pytest.fixture
def multilingual(reader, private_home, monkeypatch):
    """Turn the multilingual model on, for the engines that the test opens after this."""
    monkeypatch.setenv("MEMWELL_MULTILINGUAL", "local")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """An empty store on each database in turn."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def memory(url):
    return open_memory(url)


@pytest.fixture
def llm(monkeypatch):
    """The configured LLM: a stand-in that proposes no change until it is given another `answer`."""
    from llm_helpers import answering
    from stand_ins.openai import OpenAIStandIn

    with OpenAIStandIn(answering()) as service:
        monkeypatch.setenv("MEMWELL_LLM_URL", service.url)
        monkeypatch.setenv("MEMWELL_LLM_MODEL", "mock")
        yield service

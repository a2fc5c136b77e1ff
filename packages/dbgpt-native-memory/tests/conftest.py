import asyncio
import os

import pytest
from dbgpt.storage.metadata import db
from scripted import Scripted, echo

from dbgpt_native_memory import native_agent
from memwell.embedder import Embedder
from memwell.models.files import cached_folder

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def ready_model():
    """One copy of the model, or each data root would download its own."""
    Embedder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEMWELL_MODEL_DIR", os.environ.get("MEMWELL_MODEL_DIR", str(cached_folder())))
        yield


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """The default data root, away from any `.env` of the developer's."""
    monkeypatch.chdir(tmp_path)
    return tmp_path / "data"


@pytest.fixture
def server_database(tmp_path, monkeypatch):
    """Initialise DB-GPT's global database as its server does, for this test only."""
    for name in ("_engine", "_session", "_db_url"):
        monkeypatch.setattr(db, name, None)
    (tmp_path / "meta").mkdir()
    db.init_default_db(str(tmp_path / "meta/server-engine.db"))


@pytest.fixture
def build():
    def build(*replies, conversation="c1", tools=(echo,), **options):
        llm = Scripted(*replies)
        return asyncio.run(native_agent(conversation, llm, tools, **options)), llm

    return build


@pytest.fixture
def turn(build):
    """Ask a new agent, as a server does for each request, and return it and its model."""

    def turn(question, *replies, **options):
        agent, llm = build(*replies, **options)
        asyncio.run(agent.ask(question))
        return agent, llm

    return turn

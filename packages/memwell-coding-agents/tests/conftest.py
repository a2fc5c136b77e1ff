import os

import pytest

from memwell.embedder import Embedder
from memwell.models.files import cached_folder
from memwell.settings import Settings


@pytest.fixture(scope="session")
def model_folder():
    Embedder()
    return Settings.from_environment().model_dir or cached_folder()


@pytest.fixture(autouse=True)
def home(model_folder, tmp_path_factory, monkeypatch):
    """Keep each test away from the developer's own hosts, even when one of those runs it."""
    for name in [
        name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "GEMINI", "GIT_"))
    ]:
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    for name in ("HOME", "USERPROFILE", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("MEMWELL_MODEL_DIR", str(model_folder))
    monkeypatch.setattr("memwell_coding_agents.hook.responding._READ_SECONDS", 60)
    return folder

"""Opening the engine that a URL names."""

from typing import TYPE_CHECKING

from integrations_common.engine_support import shared
from memwell.models.loader import loader_for
from memwell.settings import MODEL_CACHE, Settings, sqlite_path
from memwell.store.database import Database

if TYPE_CHECKING:
    from memwell.engine.backend import Engine


def connect(url: str) -> "Engine":
    """Return this process's engine for a `sqlite:///` or `postgresql://` URL."""
    path = sqlite_path(url)
    settings = Settings.from_environment(url.partition(MODEL_CACHE)[2] if path else None)

    def make() -> "Engine":
        # Another core loads the tokenizer during the first import, and the model during the second.
        loader_for(settings.model_dir, settings.model_cache)
        import memwell.models.minilm  # noqa: F401
        from memwell.engine.backend import Engine

        return Engine(database(url), settings)

    engine = shared((path or url, settings), make)
    engine.db.verify()
    return engine


def database(url: str) -> Database:
    if path := sqlite_path(url):
        from memwell.store.sqlite import Sqlite  # not sooner, so that the model loads meanwhile

        return Sqlite(path)
    from memwell.store.postgres import Postgres  # it needs the extra `postgres`

    return Postgres(url)

"""The built-in model, for programs that need vectors of their own."""

from collections.abc import Iterable
from pathlib import Path

from integrations_common.engine_support import fork_guard, storable
from memwell.models.loader import loader_for
from memwell.models.minilm import MiniLM
from memwell.settings import Settings


class Embedder:
    """Shares the engine's copy of the model. `cache` is where it is downloaded to.

    Raises:
        BackendUnavailable: The model is not there, and cannot be downloaded.
    """

    name = MiniLM.name
    dimensions = MiniLM.dimensions

    def __init__(self, cache: Path | None = None) -> None:
        settings = Settings.from_environment(str(cache) if cache else None)
        self._loader = loader_for(settings.model_dir, settings.model_cache)
        self._loader.require()

    def embed(self, texts: Iterable[str]) -> list[list[float]]:
        """Return a unit vector for the opening of each text."""
        model = self._loader.require()
        with fork_guard:
            return [model.embed(storable(text[:4000])).tolist() for text in texts]

"""Which models an engine uses."""

from typing import TYPE_CHECKING

from memwell.models.loader import loader_for
from memwell.models.minilm import MiniLM
from memwell.settings import Settings

if TYPE_CHECKING:
    from memwell.models.remote import RemoteEmbedder


class Models:
    """The built-in model always finds the facts. `name` is the one that makes search's vectors."""

    def __init__(self, settings: Settings) -> None:
        self.remote: RemoteEmbedder | None = None
        if settings.embedder:
            from memwell.models import remote  # only then is an HTTP client needed

            self.remote = remote.RemoteEmbedder(settings.embedder)
        self.name = self.remote.name if self.remote else MiniLM.name
        self.loader = loader_for(settings.model_dir, settings.model_cache)

"""Which models an engine uses."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from memwell.models.loader import loader_for
from memwell.models.minilm import Encoder, MiniLM
from memwell.models.on_demand import multilingual_loader
from memwell.models.reading import Reader
from memwell.settings import Settings

if TYPE_CHECKING:
    from memwell.models.remote import RemoteEmbedder


class Models:
    """The built-in models always find the facts. `name` is what makes search's vectors."""

    def __init__(self, settings: Settings) -> None:
        self.remote: RemoteEmbedder | None = None
        if settings.embedder:
            from memwell.models import remote  # only then is an HTTP client needed

            self.remote = remote.RemoteEmbedder(settings.embedder)
        self.name = self.remote.name if self.remote else MiniLM.name
        places = (settings.model_dir, settings.model_cache)
        self.loader = loader_for(*places)
        is_off = settings.multilingual == "off"
        self.multilingual = None if is_off else multilingual_loader(*places)
        self.has_llm = settings.llm is not None
        self.may_download = settings.multilingual == "auto" and not settings.model_dir

    def for_query(
        self, deadline: float, *, foreign: bool, is_sure: Callable[[], bool]
    ) -> Encoder | None:
        """Return the built-in model that suits a query, if one is ready by the deadline.

        Before a `foreign` query loads the multilingual model, `is_sure` has to confirm it.
        """
        other = self.multilingual
        is_wanted = other and foreign and (other.ready or (other.on_disk and is_sure()))
        suited = other.for_recall(deadline) if other and is_wanted else None
        return suited or self.loader.for_recall(deadline)

    def reader(self) -> Reader:
        """Wait for the English model, or raise `Deferred`."""
        return Reader(self.loader.require(), self.multilingual)

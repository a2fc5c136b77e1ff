"""One text's passes through a model, shared by search and by the fact models."""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np

from memwell.models.loader import loader_for
from memwell.models.minilm import WINDOW, Encoder, Floats, MiniLM, Pass
from memwell.models.on_demand import OnDemand, multilingual_loader
from memwell.settings import Settings
from memwell.text.foreign import is_foreign, surely_foreign_words


class Reading:
    """Runs each stretch of tokens at most once, and only when it is asked for.

    It is `provisional` if the English model stands in for the multilingual one.
    """

    def __init__(self, model: Encoder, text: str, *, provisional: bool = False) -> None:
        self.model = model
        self.text = text
        self.provisional = provisional
        self._passes: dict[tuple[int, ...], Pass] = {}

    @cached_property
    def ids(self) -> list[int]:
        return self.model.tokenize(self.text)

    def read(self, ids: list[int]) -> Pass:
        """Like `Encoder.read`, but remembered."""
        key = tuple(ids)
        if key not in self._passes:
            self._passes[key] = self.model.read(ids)
        return self._passes[key]

    def run(self, ids: list[int]) -> Floats:
        return self.read(ids).last

    def of_words(
        self, spans: Sequence[tuple[int, int]], of: Callable[[Pass], Floats] = attrgetter("last")
    ) -> Floats:
        """Return a vector for each word, read in its context: the mean of its tokens' vectors.

        For plain prose the first window is the one that search reads, so it costs nothing more.
        `of` gives the tokens' vectors of one window.
        """
        ids, places, counts = self.model.tokenize_words(self.text, spans)
        windows = [of(self.read(ids[at : at + WINDOW]))[1:-1] for at in range(0, len(ids), WINDOW)]
        sums = np.add.reduceat(np.concatenate(windows)[places], counts.cumsum() - counts)
        return np.asarray(sums / counts[:, None], np.float32)


class Reader:
    """Gives each text to the model that suits its language. `other` is None when it is off."""

    def __init__(self, english: MiniLM, other: OnDemand | None = None) -> None:
        self.english = english
        self._other = other

    @classmethod
    def complete(cls) -> "Reader":
        """Return a reader with both models loaded, for fitting. It downloads what is missing."""
        settings = Settings.from_environment()
        other = multilingual_loader(settings.model_dir, settings.model_cache)
        if not settings.model_dir:
            from memwell.models.download import download

            download(other.source, other.folder)
        other.require()
        return cls(loader_for(settings.model_dir, settings.model_cache).require(), other)

    def reading(self, text: str, *, load: bool = True) -> Reading:
        """Use the multilingual model if it is in memory. Only sure text, with `load`, loads it."""
        if not is_foreign(text):
            return Reading(self.english, text)
        model = self._other and self._other.loaded
        if self._other and not model and load and surely_foreign_words(text):
            model = self._other.from_disk()
        return Reading(model or self.english, text, provisional=model is None)

    def multilingual(self) -> Encoder:
        if self._other is None:
            raise ValueError("This reader has no multilingual model.")
        return self._other.require()

"""One text's passes through the model, shared by search and distilling."""

from functools import cached_property

from memwell.models.minilm import WINDOW, Floats, MiniLM


class Reading:
    """Runs each stretch of tokens at most once, and only when it is asked for."""

    def __init__(self, model: MiniLM, text: str) -> None:
        self.model = model
        self.text = text
        self._passes: dict[tuple[int, ...], Floats] = {}

    @cached_property
    def ids(self) -> list[int]:
        return self.model.tokenize(self.text)

    def run(self, ids: list[int]) -> Floats:
        """Like `MiniLM.run`, but remembered."""
        key = tuple(ids)
        if key not in self._passes:
            self._passes[key] = self.model.run(ids)
        return self._passes[key]

    def opening(self) -> Floats:
        """Return the token vectors of the first window, markers included."""
        return self.run(self.ids[:WINDOW])

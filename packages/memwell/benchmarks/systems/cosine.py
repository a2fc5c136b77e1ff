"""The baseline of vectors alone."""

from typing import Any

import numpy as np
from histories import Turn

from systems import LIMIT, Contender, Setup, spoken
from systems.minilm import MiniLM


class System(Contender):
    def __init__(self, setup: Setup) -> None:
        self._embed = MiniLM(setup)
        self._vectors: dict[str, Any] = {}

    def write(self, conversation: str, turns: list[Turn]) -> None:
        self._vectors |= {turn.id: self._embed(spoken(turn)) for turn in turns}

    def recall(self, query: str) -> list[str]:
        scores, ids = np.stack(list(self._vectors.values())) @ self._embed(query), [*self._vectors]
        return [ids[place] for place in np.argsort(-scores)[:LIMIT]]

"""memwell, through the public `Memory` with default settings."""

import histories
from measure import Warnings

from integrations_common import Memory, Turn
from systems import LIMIT, Contender, Setup


class System(Contender):
    def __init__(self, setup: Setup) -> None:
        self._warnings = Warnings()
        self._memory = Memory("user", f"sqlite:///{setup.store / 'memory.db'}")

    def write(self, conversation: str, turns: list[histories.Turn]) -> None:
        self._memory.record([Turn(**vars(turn)) for turn in turns], conversation)

    def settle(self) -> None:
        self._memory.flush()

    def recall(self, query: str) -> list[str]:
        return [hit.turn_id or "" for hit in self._memory.recall(query, LIMIT)]

    def context(self, query: str) -> str:
        return self._memory.context(query)

    def check(self, stored: str) -> None:
        self._warnings.check()
        status = self._memory.backend.status()
        if status["model"] != "ready" or status["waiting_for_vectors"]:
            raise RuntimeError(f"memwell searched without vectors: {status}")

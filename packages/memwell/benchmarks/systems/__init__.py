"""The systems under test. Each module's `System` is imported only in its own process."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from histories import Turn

LIMIT = 10


@dataclass(frozen=True)
class Setup:
    store: Path
    weights: Path
    tokenizer: Path
    spacy_model: Path | None


class Contender(ABC):
    """One user's memory in `setup.store`, which may already hold some."""

    @abstractmethod
    def __init__(self, setup: Setup) -> None: ...

    @abstractmethod
    def write(self, conversation: str, turns: list[Turn]) -> None:
        """Return once the turns are durable."""

    def settle(self) -> None:
        """Return once all that was written is searchable."""
        return

    @abstractmethod
    def recall(self, query: str) -> list[str]:
        """Return the ids of the best `LIMIT` turns."""

    def context(self, query: str) -> str:
        """Return the text for a prompt. Only memwell writes one."""
        raise NotImplementedError

    def check(self, stored: str) -> None:
        """Raise unless the search is at full strength. `stored` is the text of a written turn."""
        return


def spoken(turn: Turn) -> str:
    """Put the speaker in the text, for systems that have no other way to search by it."""
    return f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text

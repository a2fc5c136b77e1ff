"""Each question's candidates and signals, worked out by the code that serves."""

import copy
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from cases import Case

from memwell.models.minilm import Floats, MiniLM, unit
from memwell.models.reading import Reading
from memwell.recall.index import vectors
from memwell.recall.index.terms import keywords
from memwell.recall.search import Index
from memwell.recall.signals.candidates import Candidates, gather

HITS = 10
NOISE = "noise"
"""An embedder that knows nothing. It teaches the order to trust keywords over a stranger."""
SETUPS = ("model", "embedder", "keywords", NOISE)


@dataclass(frozen=True)
class Example:
    fold: int
    set: str
    kind: str
    """The set that the history is from."""
    candidates: Candidates | None
    evidence: frozenset[int]

    @property
    def labels(self) -> Floats:
        """Return the share of the evidence that each candidate is."""
        found = np.isin(self.candidates.n if self.candidates else [], list(self.evidence))
        return (found / max(len(self.evidence), 1)).astype(np.float32)


class Noise:
    name = NOISE

    def embed_all(self, texts: Sequence[str]) -> Floats:
        seeds = [np.random.default_rng(zlib.crc32(text.encode())) for text in texts]
        return unit(np.array([seed.normal(size=8) for seed in seeds], np.float32))


def collect(cases: Iterable[Case], model: MiniLM) -> dict[str, list[Example]]:
    @cache
    def stored(text: str, role: str) -> dict[str, bytes | None]:
        full = vectors.from_reading(Reading(model, text), role)
        version, kept, scale = vectors.HEADER.unpack_from(full)
        # The built-in model without its tokens stands in for other embedders.
        bare = vectors.HEADER.pack(version, 0, scale) + full[vectors.start_of_vector(kept) :]
        noise = vectors.from_embedder(Noise(), [text])[0]
        return {"model": full, "embedder": bare, "keywords": None, NOISE: noise}

    examples: dict[str, list[Example]] = {setup: [] for setup in SETUPS}
    for case in cases:
        turns = [(chat.id, turn) for chat in case.history.conversations for turn in chat.turns]
        rows = [
            (n, chat, turn.role, turn.speaker, round(turn.at.timestamp() * 1e6) if turn.at else 0)
            for n, (chat, turn) in enumerate(turns)
        ]
        texts = [(keywords(turn.text), stored(turn.text, turn.role)) for _, turn in turns]
        indexes = {setup: Index() for setup in SETUPS}
        for setup, index in indexes.items():
            index.apply(
                (*row, None, terms, embedded[setup])
                for row, (terms, embedded) in zip(rows, texts, strict=True)
            )
        numbers = {turn.id: n for n, (_, turn) in enumerate(turns)}
        for name, questions in case.asked.items():
            for question in questions:
                evidence = frozenset(numbers[turn] for turn in question.evidence)
                for setup, found in _ask(indexes, question.text, model):
                    examples[setup].append(Example(case.fold, name, case.kind, found, evidence))
    return examples


def _ask(
    indexes: dict[str, Index], text: str, model: MiniLM
) -> Iterator[tuple[str, Candidates | None]]:
    queries = {setup: indexes[setup].parse(text) for setup in ("model", "keywords", NOISE)}
    queries["model"].embed(model)
    queries[NOISE].embed(Noise())
    queries["embedder"] = copy.copy(queries["model"])
    queries["embedder"].tokens = None
    for setup, query in queries.items():
        yield setup, gather(indexes[setup].entries, query, HITS, ())

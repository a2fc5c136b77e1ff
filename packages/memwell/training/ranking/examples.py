"""Each question's candidates and signals, worked out by the code that serves."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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


class Embedded:
    """What is stored for each text, worked out once however many histories hold it."""

    def __init__(self, model: MiniLM) -> None:
        self.model = model
        self.known: dict[tuple[str, str], tuple[bytes, dict[str, bytes | None]]] = {}

    def __call__(self, text: str, role: str) -> tuple[bytes, dict[str, bytes | None]]:
        """Return the text's keywords, and its vectors in each setup."""
        if (text, role) not in self.known:
            full = vectors.from_reading(Reading(self.model, text), role)
            version, kept, scale = vectors.HEADER.unpack_from(full)
            # The built-in model without its tokens stands in for other embedders.
            bare = vectors.HEADER.pack(version, 0, scale) + full[vectors.start_of_vector(kept) :]
            noise = vectors.from_embedder(Noise(), [text])[0]
            each = {"model": full, "embedder": bare, "keywords": None, NOISE: noise}
            self.known[text, role] = keywords(text), each
        return self.known[text, role]


def collect(
    cases: Iterable[Case], embedded: Embedded, setups: Sequence[str] = SETUPS
) -> dict[str, list[Example]]:
    examples: dict[str, list[Example]] = {setup: [] for setup in setups}
    for case in cases:
        turns = [(chat.id, turn) for chat in case.history.conversations for turn in chat.turns]
        rows = [
            (n, chat, turn.role, turn.speaker, round(turn.at.timestamp() * 1e6) if turn.at else 0)
            for n, (chat, turn) in enumerate(turns)
        ]
        texts = [embedded(turn.text, turn.role) for _, turn in turns]
        numbers = {turn.id: n for n, (_, turn) in enumerate(turns)}
        for setup in setups:
            index = Index()
            index.apply(
                (*row, None, terms, None if turn.id in case.waiting else stored[setup])
                for row, (_, turn), (terms, stored) in zip(rows, turns, texts, strict=True)
            )
            for name, questions in case.asked.items():
                for question in questions:
                    found = _ask(index, question.text, setup, embedded.model)
                    if found and setup != "keywords" and found.mode == "keywords":
                        continue  # the model cannot read the question
                    evidence = frozenset(numbers[turn] for turn in question.evidence)
                    examples[setup].append(Example(case.fold, name, case.kind, found, evidence))
    return examples


def _ask(index: Index, text: str, setup: str, model: MiniLM) -> Candidates | None:
    query = index.parse(text)
    if setup != "keywords":
        query.embed(Noise() if setup == NOISE else model)
    if setup == "embedder":
        query.tokens = None
    return gather(index.entries, query, HITS, ())

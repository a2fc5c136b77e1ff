"""One user's entries in RAM, and the search over them."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from memwell.models.minilm import Floats, MiniLM
from memwell.search.terms import term_ids
from memwell.search.vectors import TextEmbedder

Row = tuple[int, str | None, str, str | None, int, str | None, bytes | None, bytes | None]
"""(n, conversation_id, role, speaker, at in UTC microseconds, group, keywords, vectors)"""


class Match(NamedTuple):
    n: int
    score: float


class Query:
    def __init__(self, text: str) -> None:
        self.text = text
        self.terms = set(term_ids(text))
        self.vector: Floats | None = None

    def embed(self, model: MiniLM | TextEmbedder) -> None:
        if isinstance(model, MiniLM):
            self.vector = model.embed(self.text)
        else:
            self.vector = model.embed_all([self.text])[0]


class Index:
    def __init__(self) -> None:
        self._entries: dict[int, tuple[str | None, set[int], bytes | None]] = {}

    @property
    def nbytes(self) -> int:
        return 2000 * len(self._entries)

    def apply(self, rows: Iterable[Row]) -> None:
        for n, _, _, _, _, group, keywords, vectors in rows:
            if keywords is None:
                self._entries.pop(n, None)
            else:
                self._entries[n] = group, set(memoryview(keywords).cast("I")), vectors

    def parse(self, text: str) -> Query:
        return Query(text)

    def search(self, query: Query, limit: int, exclude: Collection[int] = ()) -> list[Match]:
        best: dict[str | int, Match] = {}
        for n, (group, terms, vectors) in sorted(self._entries.items()):
            score = len(terms & query.terms) / max(1, len(query.terms))
            if vectors and query.vector is not None and len(vectors) == len(query.vector):
                score = (score + float(np.frombuffer(vectors, np.int8) @ query.vector) / 127) / 2
            if score > 0.1 and n not in exclude:
                best[n if group is None else group] = Match(n, min(score, 1.0))
        return sorted(best.values(), key=lambda match: (-match.score, -match.n))[:limit]

"""One user's entries in RAM, and the search over them."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np

from memwell.recall.index.arrays import Array
from memwell.recall.index.entries import Entries, Row
from memwell.recall.index.tokens import vocabulary
from memwell.recall.query import ParsedQuery
from memwell.recall.ranking.scorer import Scorer, fitted
from memwell.recall.signals.candidates import Candidates, gather

__all__ = ["Index", "Match", "ParsedQuery", "Row", "prepare"]


class Match(NamedTuple):
    n: int
    score: float


class Index:
    """Not thread-safe: the caller holds one lock around `apply`, `parse` and `search`."""

    def __init__(self) -> None:
        self.entries = Entries()

    @property
    def nbytes(self) -> int:
        return self.entries.nbytes

    def apply(self, rows: Iterable[Row]) -> None:
        """Add, replace or, where `keywords` is None, delete entries.

        The rows may come in any order, but a new `n` is larger than all those of earlier calls.
        """
        self.entries.apply(rows)

    def parse(self, text: str, now: datetime | None = None) -> ParsedQuery:
        return ParsedQuery(text, self.entries.speakers, now)

    def search(
        self,
        query: ParsedQuery,
        limit: int,
        exclude: Collection[int] = (),
        shown: Array | None = None,
    ) -> list[Match]:
        """Return the entries that bear on the query, best first, as if `exclude` were absent.

        `shown` has a flag for each slot, which is off where a namespace or a filter hides it.
        """
        candidates = gather(self.entries, query, limit, exclude, shown)
        return [] if candidates is None else rank(candidates, fitted(candidates.mode), limit)


def prepare() -> None:
    """Load the weights and the token table now, so that the first search need not."""
    fitted("model")
    vocabulary()


def rank(candidates: Candidates, scorer: Scorer, limit: int) -> list[Match]:
    """Of entries that score the same, the newest comes first."""
    scores = scorer(candidates.signals, len(candidates.n))
    best = np.argsort(scores, kind="stable")[::-1][: min(limit, np.count_nonzero(scores))]
    return list(map(Match, candidates.n[best].tolist(), scores[best].tolist()))

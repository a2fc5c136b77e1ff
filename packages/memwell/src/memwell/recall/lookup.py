"""From a parsed query to its hits and links, in one snapshot of the store and the index."""

from collections.abc import Collection
from itertools import islice

import numpy as np

from integrations_common.contract.types import Hit, Persona, Recollection
from integrations_common.prompt.askings import tells_nothing
from memwell.recall.clutter import Scores, without_askings, without_floods
from memwell.recall.hits import HitReader
from memwell.recall.index.arrays import Array
from memwell.recall.links.linker import Linker
from memwell.recall.padding import worth_a_line
from memwell.recall.query import ParsedQuery
from memwell.recall.recap import is_recap, recap
from memwell.recall.search import Index
from memwell.recall.signals.candidates import FEWEST
from memwell.recall.stated import Stated

_NEAREST_FACTS = 6
_FUTURE = 0.5
"""A turn dated in the future, as by a wrong clock, has its score multiplied by this."""


class Lookup:
    """Hold the index's lock to use it. `excluded` and `shown` are as for `Index.search`."""

    def __init__(
        self,
        index: Index,
        query: ParsedQuery,
        reader: HitReader,
        excluded: Collection[int],
        shown: Array | None,
    ) -> None:
        self._index, self._query, self._reader, self._excluded = index, query, reader, excluded
        self._entries = index.entries
        self._shown = shown
        self._view = index.entries.view(excluded, shown)
        self._limit = reader.query.limit

    def recall(self) -> Recollection:
        return Recollection(hits=tuple(self._hits(None).values()))

    def recollect(self, persona: Persona, stated: Stated) -> Recollection:
        hits = self._hits(stated)
        linker = Linker(self._entries, self._view, self._query, self._reader)
        links = linker.links(hits, persona.facts)
        return Recollection(persona.facts, tuple(hits.values()), tuple(links))

    def _hits(self, stated: Stated | None) -> dict[int, Hit]:
        """With `stated`, choose the hits for a block."""
        if not (text := self._reader.query.text):
            return {}
        entries, view, query = self._entries, self._view, self._query
        scores = self._search(())
        scores = without_floods(entries, view, query, scores, self._search)
        hits = self._best(scores, stated)
        if any(tells_nothing(hit, text) for hit in hits.values()):

            def again(hidden: Collection[int]) -> Scores:
                def search(more: Collection[int]) -> Scores:
                    return self._search([*hidden, *more])

                return without_floods(entries, view, query, search(()), search)

            hits = self._best(without_askings(entries, view, self._reader, scores, again), stated)
        return hits

    def _search(self, hidden: Collection[int]) -> Scores:
        entries, excluded = self._entries, [*self._excluded, *hidden]
        view = entries.view(excluded, self._shown) if hidden else self._view
        if is_recap(self._query):
            return recap(entries, view, self._query)
        scores = dict(
            self._index.search(self._query, max(self._limit, FEWEST), excluded, self._shown)
        )
        if not scores or entries.at[: entries.size].max() <= self._query.latest:
            return scores
        future = entries.at[entries.find(np.array(list(scores)))] > self._query.latest
        lowered = np.array(list(scores.values())) * np.where(future, _FUTURE, 1)
        return dict(sorted(zip(scores, lowered.tolist(), strict=True), key=lambda p: -p[1]))

    def _best(self, scores: Scores, stated: Stated | None) -> dict[int, Hit]:
        entries, query = self._entries, self._query
        if stated and not is_recap(query):
            facts = {}
            if query.vector is not None and query.tokens is not None:  # a built-in model made it
                facts = stated.nearest(query.vector, entries, self._view.visible, _NEAREST_FACTS)
            scores = worth_a_line(entries, query, self._reader, scores, facts)
        return self._reader.ranked(dict(islice(scores.items(), self._limit)))

"""How well entries match a query's terms."""

import numpy as np

from memwell.recall.index.arrays import Array, Slots, share_of_best
from memwell.recall.index.entries import Entries, Visibility
from memwell.recall.query import ParsedQuery
from memwell.recall.ranking.scorer import Signals

_K1, _B = 1.2, 0.6
_COUNTS = np.array([1, 2, 4, 8], np.float32)
"""The count that each stored level stands for."""
_WINDOWS = np.array([[byte >> bit & 3 > 0 for bit in range(8)] for byte in range(256)], np.float32)
"""For each byte of passage flags, which pairs of adjacent passages have a flag set.

A passage is an eighth of an entry's terms.
"""


class Lexical:
    """Keyword signals.

    BM25 and the matched share of the query (`cover`) are computed for every slot. `signals`
    computes the costlier ones for the candidates only.
    """

    def __init__(
        self, entries: Entries, view: Visibility, query: ParsedQuery, weight: Array | None
    ) -> None:
        """`weight` is how much each slot counts towards a term's frequency.

        None means 1 for all.
        """
        self._entries = entries
        self._found = found = entries.postings.find(query.terms, view.visible)
        size, terms = entries.size, len(query.terms)
        count = np.count_nonzero(view.visible)
        mean_length = max(entries.length[:size].sum(where=view.visible) / count, 1)
        holders = np.bincount(found.term, minlength=terms)
        if weight is not None:
            holders = np.bincount(found.term, weight[found.slot], terms).round(6)
            count = round(weight.sum())
        self.count = count
        # Count ten more entries, or in a tiny store every matched term would seem common.
        idf = np.log((count + 10) / (holders + 0.5))
        held = idf * (holders > 0)
        self.held = held.sum() / max(idf.sum(), 1e-6)
        """The share of the query's terms, weighted by rarity, that occur in any entry."""
        self._share = (held / max(held.sum(), 1e-6)).astype(np.float32)

        share, counts = self._share[found.term], _COUNTS[found.level]
        damping = entries.length[found.slot] * (_K1 * _B / mean_length) + _K1 * (1 - _B)
        bm25 = np.bincount(found.slot, share * counts * (_K1 + 1) / (counts + damping), size)
        self.bm25 = bm25.astype(np.float32)
        self.relative = share_of_best(self.bm25)
        self.cover = np.bincount(found.slot, share, size).astype(np.float32)
        self.identified = found.slot[:0]
        """The entries that hold the rarest of the query's identifiers."""
        if known := [place for place in query.identifiers if holders[place]]:
            self.identified = found.slot[found.term == min(known, key=holders.__getitem__)]
        self._bare = query.bare

    def signals(self, near: Slots) -> Signals:
        """`near` has a column for each candidate: its slot, then those of its four neighbours."""
        found, share, slots = self._found, self._share, near[0]
        passages = self._by_term(slots, found.slot, found.passages)
        conversation = self._entries.conversation
        nearby = self._by_term(conversation[slots], conversation[found.slot], np.uint8(1))

        windows = np.einsum("t,tcw->cw", share, _WINDOWS.take(passages, axis=0))
        close = np.ascontiguousarray(windows.T).max(axis=0)
        relative, bm25, cover = self.relative[near], self.bm25[slots] * self.held, self.cover[slots]
        exact = close * self.held > 0.999
        literal = exact & self._bare
        if len(self.identified):
            literal = np.bincount(self.identified, minlength=self._entries.size)[slots] > 0
        return {
            "bm25": relative[0],
            "bm25_before": relative[1],
            "bm25_after": relative[2],
            "bm25_before2": relative[3],
            "bm25_after2": relative[4],
            "bm25_absolute": bm25,
            "cover": cover,
            "cover_absolute": cover * self.held,
            "cover_close": close,
            "cover_conversation": share @ nearby,
            "exact": exact | literal,
            "literal": literal,
            "best_bm25": bm25.max(),
            "best_cover": close.max() * self.held,
            "any_term": self.held > 0,
            "held": self.held,
            "terms": np.log1p(len(share)),
            "entries": np.log(self.count),
        }

    def _by_term(self, keys: Slots, found_keys: Slots, values: Array | np.uint8) -> Array:
        """Lay the postings' values out with a row for each term and a column for each key."""
        column = np.zeros(self._entries.size, np.intp)
        column[keys] = np.arange(1, len(keys) + 1)
        table = np.zeros((len(self._share), len(keys) + 1), np.uint8)
        table[self._found.term, column[found_keys]] = values
        return table.take(column[keys], axis=1)

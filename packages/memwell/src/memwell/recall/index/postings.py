"""The keyword index. A posting records that one entry contains one term."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from memwell.recall.index import terms
from memwell.recall.index.arrays import Array, Slots

MAX_SLOTS = 1 << 24

# A posting is one integer: 30 bits of term, 24 of slot, 2 of count and 8 of passages.
_TERM_SHIFT, _SLOT_SHIFT = np.uint64(34), np.uint64(10)
_EDGES = np.array([0, (1 << 34) - 1], np.uint64)
_RECORD = np.dtype([("term", "<u4"), ("passages", "u1")])
_RUN_RATIO = 8


class Found(NamedTuple):
    """One item for each pair of a query's term and an entry that holds it, by term, then slot."""

    term: Slots
    slot: Slots
    level: Array
    passages: Array


class Postings:
    """Postings, kept in a few sorted arrays called runs.

    Each run is far larger than the next, so adding an entry usually sorts only the smallest.
    """

    def __init__(self) -> None:
        self._runs: list[Array] = []
        self._newest = 0

    @property
    def nbytes(self) -> int:
        return sum(run.nbytes for run in self._runs)

    def add(self, slots: Slots, run: Array) -> None:
        """Take over the postings, in any order, of the entries in `slots`, which have none."""
        run.sort()
        # Re-indexing an older entry merges all the runs, so that each term's postings stay in the
        # order of their slots.
        in_order = slots[0] > self._newest
        self._newest = max(self._newest, slots[-1])
        while self._runs and (
            not in_order or len(self._runs[-1]) <= _RUN_RATIO * max(len(run), 1024)
        ):
            run = np.concatenate((self._runs.pop(), run))
            run.sort(kind="stable")  # merges the two sorted halves in one pass
        self._runs.append(run)

    def remove(self, slots: Slots, size: int) -> None:
        kept = np.ones(size, bool)
        kept[slots] = False
        self._runs = [run[kept[_slots(run)]] for run in self._runs]

    def counts(self, wanted: Sequence[int]) -> Slots:
        """Return how many entries hold each term, without reading its postings."""
        edges, counts = _edges(wanted), np.zeros(len(wanted), np.intp)
        for run in self._runs:
            spans = run.searchsorted(edges)
            counts += spans[:, 1] - spans[:, 0]
        return counts

    def holders(self, wanted: Sequence[int]) -> Slots:
        """Return the entries that hold any of these terms, with repeats."""
        edges = _edges(wanted)
        pieces = [
            run[a:b] for run in self._runs for a, b in run.searchsorted(edges).tolist() if a < b
        ]
        return _slots(np.concatenate([np.empty(0, np.uint64), *pieces]))

    def find(self, wanted: Sequence[int], visible: Array) -> Found:
        edges = _edges(wanted)
        by_run = [[run[a:b] for a, b in run.searchsorted(edges).tolist()] for run in self._runs]
        pieces = list(chain.from_iterable(zip(*by_run, strict=True)))
        sizes = np.fromiter(map(len, pieces), np.intp, len(pieces))
        counts = sizes.reshape(-1, max(len(by_run), 1)).sum(axis=1)
        postings = np.concatenate([np.empty(0, np.uint64), *pieces])
        term, slot = np.arange(len(counts)).repeat(counts), _slots(postings)
        if not (seen := visible[slot]).all():
            term, slot, postings = term[seen], slot[seen], postings[seen]
        low = postings.astype(np.uint16)
        return Found(term, slot, low >> 8 & 3, low.astype(np.uint8))


def of_entries(keywords: Sequence[bytes]) -> Array:
    """Return the postings of these stored keywords, with each entry's place for its slot."""
    bodies = [stored[terms.HEADER.size :] for stored in keywords]
    records = np.frombuffer(b"".join(bodies), _RECORD)
    counts = np.fromiter(map(len, bodies), np.intp, len(bodies)) // _RECORD.itemsize
    run = np.repeat(np.arange(len(bodies), dtype=np.uint64) << _SLOT_SHIFT, counts)
    words = np.ascontiguousarray(records["term"])
    run |= (words >> 2).astype(np.uint64) << _TERM_SHIFT
    run |= (words & 3) << 8 | records["passages"]
    return run


def joined(runs: Sequence[Array], starts: Sequence[int]) -> Array:
    """Join runs into one, adding each one's start to its slots."""
    whole, at = np.empty(sum(map(len, runs)), np.uint64), 0
    for run, start in zip(runs, starts, strict=True):
        np.add(run, np.uint64(start) << _SLOT_SHIFT, out=whole[at : at + len(run)])
        at += len(run)
    return whole


def moved(run: Array, slots: Slots) -> Array:
    """Move the postings of each slot `i` to `slots[i]`, or drop them where that is 0."""
    old = _slots(run)
    new = slots[old]
    shifted: Array = run + (new - old << int(_SLOT_SHIFT)).view(np.uint64)
    return shifted[new > 0]


def _edges(wanted: Sequence[int]) -> Array:
    """Return the least and the greatest posting that each term can have."""
    return np.array(wanted, np.uint64)[:, None] << _TERM_SHIFT | _EDGES


def _slots(postings: Array) -> Slots:
    return postings.view(np.int64) >> int(_SLOT_SHIFT) & MAX_SLOTS - 1

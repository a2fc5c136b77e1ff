"""One user's entries as columns, kept up to date row by row."""

from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from memwell.recall.index import terms
from memwell.recall.index.arrays import Array, Slots, grown
from memwell.recall.index.embeddings import Embeddings
from memwell.recall.index.postings import MAX_SLOTS, Postings
from memwell.recall.index.speakers import Speakers
from memwell.text.words import TRAITS

Row = tuple[int, str | None, str, str | None, int, str | None, bytes | None, bytes | None]
"""(n, conversation_id, role, speaker, at in UTC microseconds, group, keywords, vectors)"""

USER, ASSISTANT, TOOL = range(3)
DAY = 86_400_000_000
"""In microseconds, like `Entries.at`."""

_ROLES = {"assistant": ASSISTANT, "system": ASSISTANT, "tool": TOOL}
_HEADER = np.dtype([("version", "u1"), ("length", "<u4"), ("traits", "u1", len(TRAITS) + 1)])
_LONGEST = 1000
"""In terms. A longer turn counts as this long.

Keyword scores are scaled by length, so a huge turn would distort the average length, and its own
matches would score next to nothing.
"""
_BYTES_PER_KEY, _BYTES_WHEN_EMPTY = 150, 5000


class Visibility(NamedTuple):
    """The entries that one search may see.

    `visible` has a flag for each slot, and `hidden` lists the slots that the caller excluded.
    `before` and `after` give each slot's neighbouring turns in its conversation, or 0 for none.
    """

    visible: Array
    hidden: Slots
    before: Slots
    after: Slots


class Entries:
    """A column for each property of an entry, and a row (a slot) for each entry.

    Slots follow the order of the entry numbers `n`, and a deleted entry keeps its slot.
    """

    def __init__(self) -> None:
        self.size = 1
        self.n = np.full(1, np.iinfo(np.int64).min)
        self.alive = np.zeros(1, bool)
        self.role = np.zeros(1, np.uint8)
        self.speaker = np.zeros(1, np.int32)
        self.at = np.zeros(1, np.int64)
        self.length = np.zeros(1, np.int32)
        self.traits = np.zeros((1, len(TRAITS) + 1), np.uint8)
        # A group is the entries that state the same fact. A conversation or a group is identified
        # by the slot of its first entry. Group 0 means no group.
        self.conversation = np.zeros(1, np.intp)
        self.group = np.zeros(1, np.int32)
        self.before = np.zeros(1, np.intp)
        self.after = np.zeros(1, np.intp)
        self._last = np.zeros(1, np.intp)
        self.digest = np.zeros(1, np.int64)
        self._columns = [name for name, each in vars(self).items() if isinstance(each, np.ndarray)]

        self.postings = Postings()
        self.embeddings = Embeddings()
        self.speakers = Speakers()
        self._conversations: dict[str, int] = {}
        self._groups: dict[str, int] = {}

    @property
    def nbytes(self) -> int:
        keys = len(self._conversations) + len(self._groups) + len(self.speakers)
        columns: int = sum(getattr(self, name).nbytes for name in self._columns)
        objects = _BYTES_WHEN_EMPTY + keys * _BYTES_PER_KEY
        return columns + self.postings.nbytes + self.embeddings.nbytes + objects

    def apply(self, rows: Iterable[Row]) -> None:
        latest = {row[0]: row for row in rows}
        if not latest:
            return
        known = self.size
        numbers = np.sort(np.fromiter(latest, np.int64, len(latest)))
        self._append(numbers[numbers > self.n[known - 1]])
        slots = self.find(numbers)
        ordered = [latest[n] for n in self.n[slots].tolist()]
        living = [row[6] is not None for row in ordered]
        alive = np.array(living, bool)

        self.embeddings.clear(slots[slots < known])
        self.speakers.count(self.speaker[slots[self.alive[slots]]], -1)
        deleted = slots[~alive & self.alive[slots]]
        if len(deleted):
            self.postings.remove(deleted, self.size)
            self.alive[deleted] = False
            self._relink(deleted)
        if alive.any():
            self._write(slots[alive], list(compress(ordered, living)), known)

    def view(self, exclude: Collection[int], shown: Array | None = None) -> Visibility:
        """Return what a search may see, without the entries whose numbers are in `exclude`.

        `shown` has a flag for each slot. An entry whose flag is off is hidden too, and does not
        count as the neighbour of any other entry.
        """
        view = self._without(exclude)
        if shown is None:
            return view
        before, after = (each * shown.take(each) for each in (view.before, view.after))
        return Visibility(view.visible & shown, view.hidden, before, after)

    def _without(self, exclude: Collection[int]) -> Visibility:
        visible, before, after = (
            each[: self.size] for each in (self.alive, self.before, self.after)
        )
        if not len(exclude):
            return Visibility(visible, np.empty(0, np.intp), before, after)
        hidden = self.find(np.array(sorted(set(exclude)), np.int64))
        visible, before, after = visible.copy(), before.copy(), after.copy()
        visible[hidden] = False
        company = self._company(hidden, visible)
        before[company] = 0
        self._link(company, before, after)
        return Visibility(visible, hidden, before, after)

    def find(self, numbers: Array) -> Slots:
        """Return the slots of the entries with these numbers, passing over unknown ones."""
        slots = np.minimum(self.n[: self.size].searchsorted(numbers), self.size - 1)
        found: Slots = slots[self.n[slots] == numbers]
        return found

    def trait(self, name: str, slots: Slots | int) -> Array:
        """Return how often each of these entries shows one of `TRAITS`."""
        counts: Array = self.traits[slots, TRAITS.index(name)]
        return counts

    def _append(self, numbers: Array) -> None:
        size = self.size + len(numbers)
        if size >= MAX_SLOTS:
            raise ValueError(f"One user's memory holds at most {MAX_SLOTS - 2:,} entries.")
        if size > len(self.n):
            for name in self._columns:
                setattr(self, name, grown(getattr(self, name), size))
            self.embeddings.reserve(size)
        self.n[self.size : size] = numbers
        self.size = size

    def _write(self, slots: Slots, rows: list[Row], known: int) -> None:
        places = slots.tolist()
        self.role[slots] = [_ROLES.get(row[2], USER) for row in rows]
        self.speaker[slots] = self.speakers.numbers([row[3] for row in rows])
        self.speakers.count(self.speaker[slots], 1)
        self.at[slots] = [row[4] for row in rows]
        self.group[slots] = [
            0 if row[5] is None else self._groups.setdefault(row[5], slot)
            for slot, row in zip(places, rows, strict=True)
        ]
        self._write_keywords(slots, [row[6] or b"" for row in rows])
        stored = [row[7] for row in rows]
        if any(stored):
            self.embeddings.put(slots[list(map(bool, stored))], list(filter(None, stored)))

        # An entry never changes its conversation, so only a new entry needs its neighbours set.
        self.conversation[slots] = [
            slot if row[1] is None else self._conversations.setdefault(row[1], slot)
            for slot, row in zip(places, rows, strict=True)
        ]
        arrived = slots[~self.alive[slots]]
        self.alive[arrived] = True
        if len(arrived) and arrived[0] < known:
            self._relink(arrived)
        elif len(arrived):
            # Not np.unique, whose first call imports a large module.
            ends = self._last[self.conversation[arrived]]
            distinct = np.fromiter(set(ends[ends > 0].tolist()), np.intp)
            self._join(np.concatenate((distinct, arrived)))

    def _write_keywords(self, slots: Slots, keywords: Sequence[bytes]) -> None:
        digests = np.fromiter(map(hash, keywords), np.int64, len(keywords))
        changed = ~self.alive[slots] | (digests != self.digest[slots])
        if not changed.any():
            return
        slots, keywords = slots[changed], list(compress(keywords, changed.tolist()))
        headers = np.frombuffer(b"".join([each[: terms.HEADER.size] for each in keywords]), _HEADER)
        if (version := headers["version"].max()) != terms.VERSION:
            raise ValueError(f"These keywords have format {version}. Upgrade memwell to read them.")
        if len(edited := slots[self.alive[slots]]):
            self.postings.remove(edited, self.size)
        self.postings.add(slots, keywords)
        self.digest[slots] = digests[changed]
        self.length[slots] = np.minimum(headers["length"], _LONGEST)
        self.traits[slots] = headers["traits"]

    def _company(self, slots: Slots, visible: Array) -> Slots:
        """Return the visible entries of the conversations that these entries belong to."""
        touched = np.zeros(self.size, bool)
        touched[self.conversation[slots]] = True
        return np.flatnonzero(touched[self.conversation[: self.size]] & visible[: self.size])

    def _relink(self, slots: Slots) -> None:
        self._last[self.conversation[slots]] = 0
        company = self._company(slots, self.alive)
        self.before[company] = 0
        self._join(company)

    def _join(self, slots: Slots) -> None:
        self._link(slots, self.before, self.after)
        ends = slots[self.after[slots] == 0]
        self._last[self.conversation[ends]] = ends

    def _link(self, slots: Slots, before: Slots, after: Slots) -> None:
        """Set `before` and `after` so that these entries follow each other in each conversation."""
        slots = slots[np.argsort(self.conversation[slots], kind="stable")]
        together = self.conversation[slots[1:]] == self.conversation[slots[:-1]]
        after[slots] = 0
        after[slots[:-1][together]] = slots[1:][together]
        before[slots[1:][together]] = slots[:-1][together]

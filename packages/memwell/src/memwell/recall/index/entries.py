"""One user's entries as columns, kept up to date row by row."""

from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from memwell.recall.index import postings
from memwell.recall.index.arrays import Array, Slots, grown
from memwell.recall.index.embeddings import Embeddings
from memwell.recall.index.packs import ASSISTANT, RECORD, TOOL, USER, Pack, Row
from memwell.recall.index.postings import MAX_SLOTS, Postings
from memwell.recall.index.speakers import Speakers
from memwell.text.words import TRAITS

__all__ = ["ASSISTANT", "DAY", "TOOL", "USER", "Entries", "Row", "Visibility"]

DAY = 86_400_000_000
"""In microseconds, like `Entries.at`."""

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
        known = self.size
        numbers = np.sort(np.fromiter(latest, np.int64, len(latest)))
        self._append(numbers[numbers > self.n[known - 1]])
        if len(slots := self.find(numbers)):
            pack = Pack.of([latest[n] for n in self.n[slots].tolist()])
            self.embeddings.clear(slots[slots < known])
            self._write(slots, np.frombuffer(pack.records, RECORD), [pack], known)

    def extend(self, packs: Sequence[Pack]) -> None:
        """Add entries whose numbers rise from pack to pack, and are larger than all known ones."""
        known = self.size
        if len(records := np.frombuffer(b"".join([pack.records for pack in packs]), RECORD)):
            self._append(records["n"])
            self._write(np.arange(known, self.size), records, packs, known)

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

    def _write(self, slots: Slots, records: Array, packs: Sequence[Pack], known: int) -> None:
        """Put the packs' entries into `slots`, of which those from `known` on are new."""
        was_alive, alive = self.alive[slots], records["alive"]
        self.speakers.count(self.speaker[slots[was_alive]], -1)
        if len(deleted := slots[was_alive & ~alive]):
            self.postings.remove(deleted, self.size)
            self.alive[deleted] = False
            self._relink(deleted)
        if not alive.any():
            return
        sizes = [pack.size for pack in packs]
        edges = list(accumulate(sizes, initial=0))
        parts = zip(pairwise(edges), packs, strict=True)
        if embedded := [(slots[a:b], pack.embedded) for (a, b), pack in parts if pack.embedded]:
            self.embeddings.put(embedded)
        self._write_postings(slots, records, packs, edges[:-1], known)

        self.role[slots], self.at[slots] = records["role"], records["at"]
        self.digest[slots], self.traits[slots] = records["digest"], records["traits"]
        self.length[slots] = np.minimum(records["length"], _LONGEST)
        names = [name for pack in packs for name in pack.names]
        first_name = np.repeat(np.cumsum([0, *(len(pack.names) for pack in packs[:-1])]), sizes)
        slots = slots[alive]
        speaker, group, conversation = (
            _Named(names, (records[column] + first_name)[alive], slots)
            for column in ("speaker", "group", "conversation")
        )
        self.speaker[slots] = speaker.spread(self.speakers.numbers(speaker.names))
        self.speakers.count(self.speaker[slots], 1)
        self.group[slots] = group.first_slots(self._groups)
        # An entry never changes its conversation, so only a new entry needs its neighbours set.
        first = conversation.first_slots(self._conversations)
        self.conversation[slots] = np.where(first, first, slots)
        arrived = slots[~self.alive[slots]]
        self.alive[arrived] = True
        if len(arrived) and arrived[0] < known:
            self._relink(arrived)
        elif len(arrived):
            # Not np.unique, whose first call imports a large module.
            ends = self._last[self.conversation[arrived]]
            distinct = np.fromiter(set(ends[ends > 0].tolist()), np.intp)
            self._join(np.concatenate((distinct, arrived)))

    def _write_postings(
        self, slots: Slots, records: Array, packs: Sequence[Pack], starts: list[int], known: int
    ) -> None:
        runs = [pack.postings for pack in packs]
        if slots[0] >= known:  # new slots follow one another
            self.postings.add(slots, postings.joined(runs, [known + start for start in starts]))
            return
        was_alive = self.alive[slots]
        changed = records["alive"] & (~was_alive | (records["digest"] != self.digest[slots]))
        if len(edited := slots[changed & was_alive]):
            self.postings.remove(edited, self.size)
        if changed.any():
            run = postings.moved(postings.joined(runs, starts), slots * changed)
            self.postings.add(slots[changed], run)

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


class _Named:
    """A column of names for some slots, given as `places` in `names`. Each name is read once."""

    def __init__(self, names: list[str | None], places: Slots, slots: Slots) -> None:
        first = np.full(len(names), MAX_SLOTS)
        np.minimum.at(first, places, slots)
        self._places, self._used = places, (first < MAX_SLOTS).nonzero()[0]
        self._first = first[self._used].tolist()
        self.names = [names[place] for place in self._used.tolist()]

    def spread(self, numbers: list[int]) -> Slots:
        """Given a number for each of `names`, return one for each slot."""
        by_place = np.zeros(self._used[-1] + 1, np.intp)
        by_place[self._used] = numbers
        return by_place[self._places]

    def first_slots(self, known: dict[str, int]) -> Slots:
        """Return the slot in which each name first stood, or 0 for None, and add it to `known`."""
        pairs = zip(self.names, self._first, strict=True)
        return self.spread(
            [0 if name is None else known.setdefault(name, at) for name, at in pairs]
        )

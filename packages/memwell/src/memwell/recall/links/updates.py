"""Finding a statement's update: the latest statement made after it on the same subject.

A wrong link costs one line of a block, but a missed one shows a stale statement with no correction.
So the thresholds favour making a link.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from memwell.models.minilm import Floats
from memwell.recall.index.arrays import Array, Slots
from memwell.recall.index.entries import USER, Entries, Visibility
from memwell.recall.links import cues
from memwell.recall.links.overlap import Overlap

# The likeness of two statements is their cosine, adjusted by these weights: for shared words, for a
# shared name, for a word such as "moved", and for being a question.
_SHARED_WORDS, _SHARED_NAME, _CHANGE, _QUESTION = 0.25, 0.25, 0.12, -0.25
_LONG, _SHORT_TURN = 0.3, 16
"""Likeness falls by up to `_LONG` when both turns have more than `_SHORT_TURN` terms.

The full amount is taken off at twice that length.
"""
_ENOUGH = 0.58
"""The likeness at which a later statement counts as an update."""
_EVERY_PROMPT = 0.1
"""Extra likeness required to update a persona fact, since a wrong link would be in every prompt."""
_SAME_SITTING = 0.15
"""Extra likeness required within one `SITTING`, where people mostly add to what they just said."""
_NEARLY_AS_ALIKE = 0.15
_SHORT_CORRECTION = 6  # terms
_BY_WORDS_ALONE = 0.55
"""If either statement has no vector, this times the share of matching words replaces the cosine."""

# Comparing with every entry would cost more than the search itself, so a pool is chosen first.
_NEWEST, _NEWEST_CHANGES = 48, 200
_SMALL_MEMORY = 50
"""With about this many entries or fewer, only part of the mean vector is subtracted.

The mean of a few vectors is so close to each of them that subtracting it all would erase their
meaning.
"""
SITTING = 3 * 3600 * 1_000_000
"""Three hours, in microseconds. Turns of one conversation this close together are one sitting."""


class Statement(NamedTuple):
    """Some words of the entry in `slot`.

    `has_vector` is false if they are too small a part of the entry for its vector to describe them.
    `standing` is true for a fact of the persona.
    """

    slot: int
    text: str
    has_vector: bool = True
    standing: bool = False


class Updates:
    """Finds updates among the user's own turns. An entry dated after `now` is never an update."""

    def __init__(self, entries: Entries, view: Visibility, now: int) -> None:
        self._entries, self._view, self._now = entries, view, now
        size = entries.size
        self._usable = view.visible & (entries.role[:size] == USER) & (entries.at[:size] <= now)

    def state(self) -> tuple[int, int]:
        """Return a stamp that changes when a possible update is added, removed or embedded."""
        slots = self._usable.nonzero()[0]
        embedded = np.count_nonzero(self._entries.embeddings.scale[slots])
        return hash(self._entries.n[slots].tobytes()), int(embedded)

    @cached_property
    def _always_compared(self) -> Array:
        wanted = np.zeros(self._entries.size, bool)
        wanted[self._usable.nonzero()[0][-_NEWEST:]] = True
        wanted[self._changes.nonzero()[0][-_NEWEST_CHANGES:]] = True
        return wanted

    @cached_property
    def _changes(self) -> Array:
        return cues.holders(self._entries, self._usable, cues.CHANGE)

    @cached_property
    def _corrections(self) -> Array:
        return cues.holders(self._entries, self._usable, cues.CORRECTION)

    @cached_property
    def _mean(self) -> Floats | None:
        mean, count = self._entries.embeddings.mean(self._view.hidden), self._entries.size
        return None if mean is None else mean * np.float32(count / (count + _SMALL_MEMORY))

    def of(self, statements: Sequence[Statement], also: Slots | None = None) -> list[int]:
        """Return the slot of each statement's update, or 0. `also` are more slots to consider."""
        if not statements:
            return []
        entries = self._entries
        slots = np.array([each.slot for each in statements], np.intp)
        overlap = Overlap(entries, self._usable, [each.text for each in statements])
        wanted = self._always_compared.copy()
        wanted[overlap.holders()] = True
        if also is not None:
            wanted[also] = self._usable[also]
        pool, (shares, names) = wanted.nonzero()[0], overlap.shares(wanted)
        likeness = entries.embeddings.cosines(slots, pool, self._mean)
        embedded = (entries.embeddings.scale[slots] > 0) & [each.has_vector for each in statements]
        comparable = embedded[:, None] & (entries.embeddings.scale[pool] > 0)
        likeness = np.where(comparable, likeness, _BY_WORDS_ALONE * shares)
        changes = self._changes[pool]
        asks = entries.trait("questions", pool) > 0
        likeness += _SHARED_WORDS * shares + _SHARED_NAME * names
        likeness += np.where(changes, _CHANGE, _QUESTION * asks)
        # Two long turns can have a high cosine just by sharing a broad topic, without being about
        # the same thing.
        lengths = np.minimum(entries.length[slots][:, None], entries.length[pool])
        likeness -= _LONG * comparable * np.clip(lengths / _SHORT_TURN - 1, 0, 1)
        rows, columns = ((likeness >= _ENOUGH) & (pool != slots[:, None])).nonzero()
        found: list[list[tuple[float, int]]] = [[] for _ in statements]
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            found[row].append((float(likeness[row, column]), int(pool[column])))
        return [self._latest(*pair) for pair in zip(statements, found, strict=True)]

    def tells_of_change(self, slot: int) -> bool:
        """Say whether an update has a word such as "moved", and so is clear when shown alone."""
        return bool(self._changes[slot])

    def _latest(self, statement: Statement, alike: list[tuple[float, int]]) -> int:
        """Choose the update among `alike`, which are (likeness, slot) pairs.

        Keep the pairs that are nearly as alike as the best, find the latest sitting among them, and
        return the most alike statement of that sitting.
        """
        entries, slot = self._entries, statement.slot
        later = []
        for likeness, other in alike:
            if self._follows(other, slot):
                changes = self._changes[other]
                likeness -= _EVERY_PROMPT * (statement.standing and not changes)
                likeness -= _SAME_SITTING * self._together(slot, other) * (1 if changes else 2)
                if likeness >= _ENOUGH:
                    later.append((likeness, other))
        if not later:
            return self._correction(statement)
        least = max(later)[0] - _NEARLY_AS_ALIKE
        last = max((entries.at[other], other) for each, other in later if each >= least)[1]
        return max(pair for pair in later if self._together(pair[1], last))[1]

    def _follows(self, other: int, slot: int) -> bool:
        """Say whether `other` is a later statement by the same speaker, and not a mere repeat.

        If `slot` is dated in the future, its date is wrong, so the order of arrival decides.
        """
        entries = self._entries
        at, group = entries.at[slot], entries.group[slot]
        later = other > slot if at > self._now else (entries.at[other], other) > (at, slot)
        restates = group and group == entries.group[other]
        return bool(later and entries.speaker[other] == entries.speaker[slot] and not restates)

    def _together(self, one: int, other: int) -> bool:
        entries = self._entries
        same = entries.conversation[one] == entries.conversation[other]
        return bool(same and abs(entries.at[one] - entries.at[other]) <= SITTING)

    def _correction(self, statement: Statement) -> int:
        """Find a short correction, such as "sorry, I meant 20", in the speaker's next turn.

        A correction counts even if it is not like the statement at all. But a figure corrects no
        fact that has none: it belongs to other words of the fact's turn.
        """
        entries, after, slot = self._entries, self._view.after, statement.slot
        if not self._corrections[after[slot]] and not self._corrections[after[after[slot]]]:
            return 0
        for other in (after[slot], after[after[slot]]):
            if self._usable[other] and entries.speaker[other] == entries.speaker[slot]:
                corrects = entries.length[other] <= _SHORT_CORRECTION and self._corrections[other]
                if not statement.has_vector and entries.trait("digits", other):
                    corrects = corrects and any(map(str.isdigit, statement.text))
                return int(other) if corrects and self._together(slot, other) else 0
        return 0

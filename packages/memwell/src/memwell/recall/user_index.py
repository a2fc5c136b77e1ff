"""One user's index, kept in step with the store."""

import threading
from collections.abc import Collection

from memwell.recall.facets import Facets
from memwell.recall.index.arrays import Array
from memwell.recall.index.packs import Pack
from memwell.recall.search import Index
from memwell.recall.stated import Stated
from memwell.store import conversations, entries, packs
from memwell.store.conversations import ConversationRef
from memwell.store.database import Transaction
from memwell.store.users import User
from memwell.store.view import View

_BYTES_A_TURN_ID = 160


class UserIndex:
    """One user's `Index`, and how far it has read the store. Hold `lock` to use it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.recalled = False
        self._reset(None)

    def _reset(self, stamp: tuple[str, str] | None) -> None:
        self.index = Index()
        self.seq = 0
        self._stamp = stamp
        self._numbers: dict[ConversationRef, dict[str, int]] = {}
        self._facets = Facets()
        self.stated = Stated()
        """Only a block needs it, and catches it up."""

    @property
    def nbytes(self) -> int:
        ids = sum(map(len, list(self._numbers.values())))
        return self.index.nbytes + self._facets.nbytes + self.stated.nbytes + ids * _BYTES_A_TURN_ID

    def has_vectors_of(self, model: str) -> bool:
        return self._stamp is not None and self._stamp[1] == model

    def catch_up(self, tx: Transaction, user: User, model: str) -> bool:
        """Apply what any process wrote or deleted since the last call. Return True if any did."""
        if self._stamp != (user.epoch, user.model) or user.seq < self.seq:
            self._reset((user.epoch, user.model))
        if user.seq == self.seq:
            return False
        vectors = user.model == model
        try:
            if self.seq:
                self.index.apply(entries.changed_since(tx, user.owner, self.seq, vectors=vectors))
            else:
                self.index.entries.extend(_all_packs(tx, user.owner, vectors))
        except BaseException:
            self._reset(None)  # it may be half applied
            raise
        self.seq = user.seq
        return True

    def shown(self, tx: Transaction, view: View) -> Array | None:
        """Return a flag for each slot that the view's namespace and filter show, or None if all."""
        slots = self.index.entries
        return self._facets.mask(tx, view, slots.n[: slots.size])

    def numbers(
        self, tx: Transaction, owner: str, conversation: ConversationRef, turn_ids: Collection[str]
    ) -> list[int]:
        """Return the entry numbers of these turn ids, reading only turns added since last time."""
        known = self._numbers.setdefault(conversation, {})
        known.update(conversations.numbers_in(tx, owner, conversation, len(known)))
        return [known[turn_id] for turn_id in turn_ids if turn_id in known]


def _all_packs(tx: Transaction, owner: str, vectors: bool) -> list[Pack]:
    """Return the user's stored packs, and packs made now of the entries between them, in order."""
    stored = packs.read(tx, owner)
    found = {each: Pack.from_bytes(stored[each], with_vectors=vectors) for each in stored}
    for gap in packs.gaps(list(stored)):
        if rows := entries.for_index(tx, owner, gap, vectors=vectors):
            found[gap] = Pack.of(rows)
    return [found[each] for each in sorted(found)]

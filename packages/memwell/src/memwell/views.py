"""What is kept in RAM for each user, caught up from the store and evicted by bytes."""

import threading
from collections.abc import Callable, Collection, Hashable
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache

from integrations_common.lifecycle import ForkAware
from integrations_common.registry import shared
from memwell.book import FactBook
from memwell.echoes import Echoes
from memwell.search.index import Index
from memwell.settings import index_bytes
from memwell.store import entries
from memwell.store.database import Transaction
from memwell.store.users import User

T = TypeVar("T")

_SMALLEST = 64 * 1024  # what an entry counts as, so that the number of users is bounded too
_BYTES_A_TURN_ID = 160


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


class View:
    """One user's index. Hold `lock` to use it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.recalled = False
        self._reset(None)

    def _reset(self, stamp: tuple[str, str] | None) -> None:
        self.index = Index()
        self.seq = 0
        self._stamp = stamp
        self._numbers: dict[str, dict[str, int]] = {}

    @property
    def nbytes(self) -> int:
        ids = sum(map(len, list(self._numbers.values())))
        return self.index.nbytes + ids * _BYTES_A_TURN_ID

    def catch_up(self, tx: Transaction, user: User, model: str) -> bool:
        """Apply all that any process wrote or deleted since, and say whether there was any."""
        if self._stamp != (user.epoch, user.model) or user.seq < self.seq:
            self._reset((user.epoch, user.model))
        if user.seq == self.seq:
            return False
        rows = entries.changed_since(tx, user.owner, self.seq, vectors=user.model == model)
        try:
            self.index.apply(rows)
        except BaseException:
            self._reset(None)  # it may be half applied
            raise
        self.seq = user.seq
        return True

    def numbers(
        self, tx: Transaction, owner: str, conversation_id: str, turn_ids: Collection[str]
    ) -> list[int]:
        """Translate the caller's turn ids, reading only the turns that are new since last time."""
        known = self._numbers.setdefault(conversation_id, {})
        known.update(entries.numbers_in(tx, owner, conversation_id, len(known)))
        return [known[turn_id] for turn_id in turn_ids if turn_id in known]


class _Derived:
    def __init__(self, stamp: Hashable, value: Any, nbytes: int) -> None:
        self.stamp, self.value, self.nbytes = stamp, value, nbytes


class _Cache(ForkAware):
    """One for the process, so that the limit holds however many files are open."""

    def __init__(self) -> None:
        self._limit = index_bytes()
        super().__init__()

    def renew(self) -> None:
        self.lock = threading.Lock()
        # One user larger than the limit still fits, beside the little that a recall also needs.
        self.items: LRUCache[Hashable, Any] = LRUCache(self._limit, self._size)

    def _size(self, item: Sized) -> int:
        return min(max(item.nbytes, _SMALLEST), self._limit * 3 // 4)


class Views:
    """One engine's part of the cache."""

    def __init__(self) -> None:
        self._cache = shared("views", _Cache)
        self._engine = object()

    def index_of(self, owner: str) -> View:
        with self._cache.lock:
            key = (self._engine, owner, "index")
            view: View | None = self._cache.items.get(key)
            if view is None:
                view = self._cache.items[key] = View()
            return view

    def weigh(self, owner: str, view: View) -> None:
        """Count a view's new size against the limit."""
        self._put(owner, "index", view)

    def take_book(self, user: User) -> FactBook:
        """Take the user's fact book out, so that a failure leaves no half-changed one behind."""
        with self._cache.lock:
            book: FactBook | None = self._cache.items.pop((self._engine, user.owner, "book"), None)
        if book and book.stamp == (user.epoch, user.forgot_seq) and book.seq <= user.seq:
            return book
        return FactBook(user)

    def keep_book(self, owner: str, book: FactBook) -> None:
        self._put(owner, "book", book)

    def echoes(self, tx: Transaction, user: User) -> Echoes:
        stamp = (user.epoch, user.forgot_seq)
        found = self.derived(user.owner, "echoes", stamp, Echoes, lambda echoes: echoes.nbytes)
        found.catch_up(tx, user)
        return found

    def derived(
        self,
        owner: str,
        name: Hashable,
        stamp: Hashable,
        make: Callable[[], T],
        nbytes: Callable[[T], int] = lambda _: 0,
    ) -> T:
        """Return `make()`, cached until `stamp` changes. A stamp starts with the user's epoch."""
        with self._cache.lock:
            kept: _Derived | None = self._cache.items.get((self._engine, owner, name))
        value: T = kept.value if kept and kept.stamp == stamp else make()
        if not kept or kept.value is not value or kept.nbytes != nbytes(value):
            self._put(owner, name, _Derived(stamp, value, nbytes(value)))
        return value

    def drop(self, owner: str | None = None) -> None:
        """Let go of one user, or of all."""
        with self._cache.lock:
            for key in list(self._cache.items):
                if isinstance(key, tuple) and key[0] is self._engine and owner in (None, key[1]):
                    del self._cache.items[key]

    def _put(self, owner: str, name: Hashable, item: Sized) -> None:
        with self._cache.lock:
            self._cache.items[self._engine, owner, name] = item

"""What is kept in RAM for each user, such as their index. The least recently used goes first."""

import copy
import threading
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache

from integrations_common.engine_support import ForkAware, shared
from memwell.settings import index_bytes
from memwell.store.view import View

T = TypeVar("T")

_PLACES_FOR_FILTERS = 8
_BACKGROUND_SHARE = 32
_SMALLEST = 64 * 1024  # what an entry counts as, so that the number of users is bounded too


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


S = TypeVar("S", bound=Sized)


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
        background = self._limit // _BACKGROUND_SHARE
        self.for_reads, self.for_background = _lru(self._limit - background), _lru(background)


def _lru(limit: int) -> LRUCache[Any, Any]:
    # One user larger than the limit still fits, beside the little that a recall also needs.
    return LRUCache(limit, lambda item: min(max(item.nbytes, _SMALLEST), limit * 3 // 4))


class UserCache:
    """One engine's part of the cache."""

    def __init__(self) -> None:
        self._cache = shared("cache", _Cache)
        self._engine = object()
        self._part: Hashable = None
        self._narrowing: Hashable = None
        self._is_background = False

    @property
    def _items(self) -> LRUCache[Hashable, Any]:
        return self._cache.for_background if self._is_background else self._cache.for_reads

    def for_background(self) -> "UserCache":
        """Return a small part for work that nobody waits for, so that it pushes out no index."""
        part = copy.copy(self)
        part._is_background = True
        return part

    def for_view(self, view: View) -> "UserCache":
        """Return a cache whose `derived` values are made from this view, and given to no other."""
        if view.is_whole:
            return self
        narrowed, filter = copy.copy(self), view.filter
        # Filters share a few places. With one each, ever new filters would push out the indexes.
        narrowed._part = (view.namespace, filter and hash(filter.key) % _PLACES_FOR_FILTERS)
        narrowed._narrowing = (filter and filter.key, view.expired)
        return narrowed

    def kept(self, owner: str, name: Hashable, make: Callable[[], S]) -> S:
        """Return the user's item of that name, which `make` creates if there is none."""
        with self._cache.lock:
            key = (self._engine, owner, name)
            item: S | None = self._items.get(key)
            if item is None:
                item = self._items[key] = make()
            return item

    def take(self, owner: str, name: Hashable) -> Any:
        """Remove an item and return it, or None."""
        with self._cache.lock:
            return self._items.pop((self._engine, owner, name), None)

    def derived(
        self,
        owner: str,
        name: Hashable,
        stamp: Hashable,
        make: Callable[[], T],
        nbytes: Callable[[T], int] = lambda _: 0,
    ) -> T:
        """Return `make()`, cached until `stamp` changes. A stamp starts with the user's epoch."""
        name, stamp = (name, self._part), (stamp, self._narrowing)
        with self._cache.lock:
            kept: _Derived | None = self._items.get((self._engine, owner, name))
        value: T = kept.value if kept and kept.stamp == stamp else make()
        if not kept or kept.value is not value or kept.nbytes != nbytes(value):
            self.put(owner, name, _Derived(stamp, value, nbytes(value)))
        return value

    def drop(self, owner: str | None = None) -> None:
        """Let go of one user, or of all."""
        with self._cache.lock:
            for items in (self._cache.for_reads, self._cache.for_background):
                for key in list(items):
                    if key[0] is self._engine and owner in (None, key[1]):
                        del items[key]

    def put(self, owner: str, name: Hashable, item: Sized) -> None:
        """Keep an item, or count its new size against the limit."""
        with self._cache.lock:
            self._items[self._engine, owner, name] = item

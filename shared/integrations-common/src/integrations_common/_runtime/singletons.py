"""Objects of which a process has only one, such as the engine for a URL."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from integrations_common._runtime.fork import ForkAware, fork_guard

T = TypeVar("T")


class _Shared(ForkAware):
    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}
        super().__init__()

    def renew(self) -> None:
        self._lock = threading.RLock()

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            with fork_guard, self._lock:
                if key not in self._made:
                    self._made[key] = make()
        made: T = self._made[key]
        return made

    def clear(self) -> None:
        self._made = {}


shared = _Shared()
"""`shared(key, make)` returns this process's one object for `key`, making it the first time."""

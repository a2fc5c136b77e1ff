"""What all `Memory` objects on one backend share: deadlines, the breaker and the couriers."""

import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from integrations_common.backend import Backend
from integrations_common.breaker import Breaker
from integrations_common.courier import Courier
from integrations_common.errors import BackendUnavailable
from integrations_common.faults import OnceLog
from integrations_common.lifecycle import ForkAware, undisturbed
from integrations_common.registry import shared
from integrations_common.threads import Pool

T = TypeVar("T")


class Link(ForkAware):
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.breaker = Breaker()
        self.log = OnceLog()
        # Its own threads, so that a hung service cannot starve another backend's reads.
        self._pool = Pool("memwell-read", 64)
        self._couriers: dict[Path, Courier] = {}
        super().__init__()
        _links.add(self)

    def renew(self) -> None:
        self._lock = threading.Lock()

    @classmethod
    def to(cls, backend: Backend) -> "Link":
        # Kept on the backend, so that it lives exactly as long.
        kept = vars(backend)
        link: Link = kept.get("_link") or kept.setdefault("_link", cls(backend))
        return link

    def courier(self, path: Path) -> Courier:
        if path not in self._couriers:
            with undisturbed, self._lock:
                if path not in self._couriers:
                    self._couriers[path] = Courier(self.backend, path, self.breaker)
        return self._couriers[path]

    def courier_if_used(self, path: Path) -> Courier | None:
        return self.courier(path) if path in self._couriers or path.exists() else None

    def within(self, seconds: float, call: Callable[[float], T]) -> T:
        """Run `call(deadline)` under the breaker, giving up by the wall clock."""
        deadline = time.monotonic() + seconds
        if not self.backend.remote:
            return self._pool.within(seconds, lambda: call(deadline))
        self.breaker.check()
        try:
            result = self._pool.within(seconds, lambda: call(deadline))
        except BackendUnavailable as error:
            self.breaker.failed(error)
            raise
        self.breaker.succeeded()
        return result

    def close(self) -> None:
        couriers, self._couriers = self._couriers, {}
        for courier in couriers.values():
            courier.close()
        self.backend.close()


_links: weakref.WeakSet[Link] = weakref.WeakSet()


def close_all() -> None:
    """Stop all background work and let go of every file and connection. Nothing is lost."""
    for link in list(_links):
        link.close()
    shared.clear()

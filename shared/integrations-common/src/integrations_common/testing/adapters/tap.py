"""A tap on the real backend, which counts its look-ups and makes it fail or hang."""

import threading
from collections.abc import Callable
from typing import Any

import pytest

from integrations_common.contract.backend import Backend


class Tap:
    """It patches the shared object, so it also reaches an adapter that was given only a URL."""

    def __init__(self, backend: Backend, patch: pytest.MonkeyPatch) -> None:
        self.lookups = 0
        self.timed_out = False
        """A hung call gave up before it was released, so someone was waiting for it."""
        self._backend = backend
        self._patch = patch
        self._error: Exception | None = None
        self._released = threading.Event()
        self._released.set()
        self._inside = threading.local()
        for name in ("record", "recall", "recollect", "remember"):
            patch.setattr(backend, name, self._tapped(name, getattr(backend, name)))

    def fail(self, error: Exception) -> None:
        self._error = error

    def hang(self) -> None:
        """Become a remote service that never answers."""
        self._released.clear()

    def queue_writes(self) -> None:
        """Take writes through the outbox, as a remote service does. Call it before `Driver()`."""
        self._patch.setattr(self._backend, "queued", True)

    def recover(self) -> None:
        self._error = None
        self._released.set()

    def _tapped(self, name: str, call: Callable[..., Any]) -> Callable[..., Any]:
        def tapped(*args: Any, **kwargs: Any) -> Any:
            if getattr(self._inside, "call", False):  # `recollect` may call `recall`
                return call(*args, **kwargs)
            self.lookups += name in ("recall", "recollect")
            if not self._released.wait(30):
                self.timed_out = True
            if self._error:
                raise self._error
            self._inside.call = True
            try:
                return call(*args, **kwargs)
            finally:
                self._inside.call = False

        return tapped

"""Leases: only one thread, across all processes, delivers a user's entries at a time.

A lease is a row in the outbox that names that thread. It expires unless it is renewed, so if a
process is killed, another one takes over its deliveries.
"""

import contextlib
import secrets
import threading
import time
from collections.abc import Iterator

from integrations_common._outbox.queue import LEASE_SECONDS, Outbox
from integrations_common._runtime.fork import ForkAware
from integrations_common._runtime.threads import Background
from integrations_common.contract.types import Scope


class Leases(ForkAware):
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self.heartbeat = Background("memwell-lease", self._extend)
        super().__init__()

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._holders: dict[Scope, str] = {}

    @property
    def any_held(self) -> bool:
        return bool(self._holders)

    @contextlib.contextmanager
    def of(self, scope: Scope) -> Iterator[bool]:
        """Try to take the user's lease for the `with` block. Yield True if that worked."""
        holder = secrets.token_hex(8)
        with self._lock:
            ours = self._holders.setdefault(scope, holder) == holder
        if not ours:  # another thread has it, which is known without a write to the file
            yield False
            return
        try:
            if not self._outbox.lease(scope, holder):
                yield False
                return
            try:
                self.heartbeat.wake()
                yield True
            finally:
                self._outbox.release(holder)
        finally:
            self._holders.pop(scope, None)

    def _extend(self) -> float | None:
        time.sleep(LEASE_SECONDS / 4)  # most leases are over long before this
        if holders := list(self._holders.values()):
            self._outbox.extend(holders)
        return 0 if holders else None

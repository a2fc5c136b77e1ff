"""Leases: only one thread, of all processes, delivers a user's entries at a time.

A lease expires unless it is renewed, so the entries of a process that was killed are taken over.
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
        """Try for the user's lease, and give whether it was free."""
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

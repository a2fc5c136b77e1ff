"""Background delivery, for a few users at a time, so that one slow user delays no other.

A round is one pass over the users who have entries waiting.
"""

from functools import partial

from integrations_common._outbox.delivery import Delivery
from integrations_common._outbox.file import OutboxBroken, OutboxLocked, briefly
from integrations_common._outbox.queue import Outbox
from integrations_common._runtime import faults
from integrations_common._runtime.deadlines import seconds_until
from integrations_common._runtime.fork import ForkAware, fork_guard
from integrations_common._runtime.threads import Background, Pool
from integrations_common.contract.errors import BackendUnavailable
from integrations_common.contract.types import Scope

POLL_SECONDS = 0.05
"""How often a waiting thread checks whether another process has released a lease."""

_AT_ONCE = 4
_REST_SECONDS = 15.0  # after the outbox's own file failed
_LOCKED_REST_SECONDS = 1.0


class Rounds(ForkAware):
    backlog: set[Scope]
    """The users who have entries waiting."""

    def __init__(self, outbox: Outbox, delivery: Delivery) -> None:
        self._outbox = outbox
        self._delivery = delivery
        self._background = Background("memwell-outbox", self._step)
        self._pool = Pool("memwell-outbox", _AT_ONCE)
        self._log = faults.OnceLog()
        super().__init__()

    def renew(self) -> None:
        self.backlog = set()
        self._awaited: set[Scope] = set()
        """The users in `backlog` whose recalls wait until their entries are delivered."""
        self._under_way: set[Scope] = set()

    @property
    def stopping(self) -> bool:
        return self._background.stopping

    def resume(self) -> None:
        """Deliver what an earlier process left in the file."""
        try:
            with briefly():
                waiting = self._outbox.spilling() + self._outbox.waiting()
        except OutboxLocked:
            self._background.wake()
            return
        for scope in waiting:
            self.add(scope, awaited=True)

    def add(self, scope: Scope, *, awaited: bool) -> None:
        with self._delivery.changed:
            self.backlog.add(scope)
            if awaited:
                self._awaited.add(scope)
        # Both start now, because Python starts no thread once it is exiting.
        self._background.wake()
        self._delivery.leases.heartbeat.wake()

    def wait(self, scope: Scope, deadline: float, *, once: bool) -> None:
        """Before a recall, wait for the user's delivery if it is awaited and is not failing.

        With `once`, the user's later recalls do not wait for that delivery.
        """
        if scope in self._awaited:
            with self._delivery.changed:
                self._delivery.changed.wait_for(
                    lambda: scope not in self._awaited or self._is_failing(scope),
                    seconds_until(deadline),
                )
                if once:
                    self._awaited.discard(scope)

    def stop(self) -> None:
        self._background.stop(timeout=2)
        self._delivery.leases.heartbeat.stop(timeout=0)
        with self._delivery.changed:
            self._delivery.changed.wait_for(lambda: not self._under_way, 2)
            self.backlog = set()

    def drain(self, deadline: float) -> None:
        delivery = self._delivery
        with delivery.changed:
            if self.backlog:
                delivery.forget_failures()  # everyone gets one last try
                self.add(next(iter(self.backlog)), awaited=False)
                delivery.changed.wait_for(
                    lambda: (
                        not delivery.leases.any_held and all(map(self._is_failing, self.backlog))
                    ),
                    seconds_until(deadline),
                )

    def _is_failing(self, scope: Scope) -> bool:
        backoff = self._delivery.backoff
        return backoff.outage or backoff.is_failing(scope) or self._delivery.pause(scope) > 0

    def _step(self) -> float | None:
        failed = "Queued turns cannot be delivered"
        try:
            delay = self._round()
        except OutboxLocked:
            return _LOCKED_REST_SECONDS
        except OutboxBroken as error:
            self._log.failed(failed, error)
            with self._delivery.changed:
                self._awaited.clear()
            return _REST_SECONDS
        self._log.succeeded(failed)
        return delay

    def _round(self) -> float | None:
        """Start a delivery for each user who is due, and return the seconds to the next round."""
        changed = self._delivery.changed
        spilling = self._outbox.spilling()
        with fork_guard, changed, briefly():  # `record` needs `changed` too
            waiting = list(dict.fromkeys(self._outbox.waiting() + spilling))
            for gone in self.backlog.difference(waiting):
                self._delivery.backoff.forget(gone)
                self._delivery.causes.pop(gone, None)
            self.backlog = set(waiting)
            self._awaited &= self.backlog
            changed.notify_all()
        if not waiting:
            self._outbox.file.scrub()
            return None
        for scope in waiting:
            with changed:
                if scope in self._under_way or self._delivery.pause(scope):
                    continue
                while len(self._under_way) >= _AT_ONCE and not self.stopping:
                    changed.wait(1.0)
                if self.stopping:
                    return None
                if self._delivery.pause(scope):  # an outage began meanwhile
                    continue
                self._under_way.add(scope)
            self._pool.submit(partial(self._deliver, scope))
        return max(min(map(self._delivery.pause, waiting)), 4 * POLL_SECONDS)

    def _deliver(self, scope: Scope) -> None:
        carried = False
        with faults.guard("Delivering queued turns"):
            try:
                carried = self._delivery.carry(scope, interruptible=True)
            except OutboxBroken as error:
                self._log.failed("The outbox cannot be written", error)
                self._delivery.failed(scope, error)
            except BackendUnavailable:  # `Delivery` has logged it, and set the user's pause
                pass
        with self._delivery.changed:
            self._under_way.discard(scope)
            self._delivery.changed.notify_all()
        if carried:
            self._background.hurry()

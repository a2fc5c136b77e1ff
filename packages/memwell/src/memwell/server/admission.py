"""Deciding when each request gets a thread, and refusing it at once if that would be too late.

Python runs one thread at a time, so requests finish soonest when only a few run at once and the
rest wait in order. Each kind of request has its own `Lane`, so that slow kinds delay no quick one.
All of this runs on the event loop, and needs no lock.
"""

import asyncio
import contextvars
import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

from integrations_common.contract.errors import BackendUnavailable
from integrations_common.engine_support import Pool, deadlines

T = TypeVar("T")

_SLOT_SECONDS = 0.025
"""A request that runs longer is probably waiting for something, and gives its slot to the next."""
_SLOT_COSTS = 3
"""On a slow CPU, a slot lasts this many times what the requests that share it usually take."""
_SHORT_QUEUE = 64  # a request is never refused with fewer than this ahead of it
_MOST_UNDER_WAY = 1024  # in one lane, running or waiting
# Shares of a lane's patience: refuse new requests, and stop waiting for a slot.
_BEHIND, _START_ANYWAY = 0.4, 0.65


class Busy(BackendUnavailable):
    """The request was not started."""


class _Slots:
    """A semaphore that serves in order, and knows how long its queue has waited."""

    def __init__(self, size: int) -> None:
        self.free = size
        self.waiting: deque[tuple[float, asyncio.Future[bool]]] = deque()

    async def take(self, timeout: float) -> bool:
        if self.free:
            self.free -= 1
            return True
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[bool] = loop.create_future()
        self.waiting.append(place := (time.monotonic(), turn))
        timer = loop.call_later(timeout, lambda: None if turn.done() else turn.set_result(False))
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.result():
                self.give_back()
            raise
        finally:
            timer.cancel()
            if (turn.cancelled() or not turn.result()) and place in self.waiting:
                self.waiting.remove(place)

    def give_back(self) -> None:
        while self.waiting:
            if not (turn := self.waiting.popleft()[1]).done():
                turn.set_result(True)
                return
        self.free += 1


@dataclass(frozen=True, slots=True)
class Kind:
    slots: int
    """How many requests run at once."""
    share: int
    """How many of one user's requests may run or wait for a slot. The rest wait behind those."""
    patience: float
    """The seconds within which a request should be answered."""


class Lane:
    def __init__(self, name: str, kind: Kind) -> None:
        self.kind = kind
        self.refused_at = float("-inf")
        """When the whole lane was last full. One user's own queue being full does not count."""
        self._pool = Pool(f"memwell-{name}", _MOST_UNDER_WAY)
        self._slots = _Slots(kind.slots)
        self._users: dict[Hashable, _Slots] = {}
        self._under_way = 0
        self._cost = 0.002  # the CPU seconds of a recent request

    async def run(self, user: Hashable, call: Callable[[], T], patience: float | None = None) -> T:
        """Return the result of `call`, made on a thread.

        Raises:
            Busy: Too much is ahead of it, or the user's own requests kept it waiting too long.
        """
        arrived = time.monotonic()
        if self._is_behind(self._slots) or self._under_way >= _MOST_UNDER_WAY:
            self.refused_at = arrived
            raise Busy("The server has more requests than it can answer in time.")
        own = self._users.get(user) or self._users.setdefault(user, _Slots(self.kind.share))
        if self._is_behind(own) or not await own.take(patience or self.kind.patience):
            raise Busy("This user has more requests than the server can answer in time.")
        self._under_way += 1
        try:
            return await self._in_slot(call, arrived)
        finally:
            self._under_way -= 1
            own.give_back()
            if own.free == self.kind.share:
                del self._users[user]

    def _is_behind(self, slots: _Slots) -> bool:
        if (count := len(slots.waiting)) < _SHORT_QUEUE:
            return False
        waited = time.monotonic() - slots.waiting[0][0]
        expected = count * self._cost
        patience = self.kind.patience
        return (
            expected > 2 * _BEHIND * patience
            or waited > _BEHIND * patience
            or (count >= _MOST_UNDER_WAY)
        )

    async def _in_slot(self, call: Callable[[], T], arrived: float) -> T:
        start_by = arrived + _START_ANYWAY * self.kind.patience
        holding = await self._slots.take(deadlines.seconds_until(start_by))

        def give_back() -> None:
            nonlocal holding
            if holding:
                holding = False
                self._slots.give_back()

        def timed() -> T:
            deadlines.queued.set(time.monotonic() - arrived)
            started = time.thread_time()
            try:
                return call()
            finally:
                self._cost += (min(time.thread_time() - started, _SLOT_SECONDS) - self._cost) / 50

        seconds = max(_SLOT_SECONDS, _SLOT_COSTS * self.kind.slots * self._cost)
        timer = asyncio.get_running_loop().call_later(seconds, give_back)
        try:
            job = self._pool.submit(lambda: contextvars.Context().run(timed))
            return await asyncio.wrap_future(job)
        finally:
            timer.cancel()
            give_back()

"""Telling whether a write was made before an erase, though no two clocks agree.

No time of one machine is compared with a time of another. The writer measures how long ago its call
was made, the store measures how long ago the user was erased, and the older of the two came first.
Each measures with a steady clock where it can, which nobody sets and which runs during sleep.
"""

import functools
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from integrations_common.contract.errors import Erased, MaybeErased

_AGREEMENT_SECONDS = 2.0

_call: ContextVar["Moment | None"] = ContextVar("memwell_call", default=None)


class Age(NamedTuple):
    seconds: float
    sure: bool
    """False if only the wall clock could measure it, which may have been set meanwhile."""


@dataclass(frozen=True, slots=True)
class Moment:
    """A point in time, on both of a machine's clocks. It can be stored as three plain values."""

    wall: float
    steady: float = 0.0
    run: str = ""
    """Identifies the machine's boot. The steady clock starts again at each boot."""

    @classmethod
    def now(cls) -> "Moment":
        return cls(time.time(), _steady(), _run())

    @classmethod
    def of_call(cls) -> "Moment":
        """Return when the write in progress was made: now, unless `made_at` says otherwise."""
        return _call.get() or cls.now()

    def age(self) -> Age:
        now = Moment.now()
        wall, steady = now.wall - self.wall, now.steady - self.steady
        if self.run == now.run:
            return Age(steady, sure=True)
        return Age(wall, sure=abs(wall - steady) < _AGREEMENT_SECONDS)


@contextmanager
def made_at(moment: Moment) -> Iterator[None]:
    """Count the writes in this block as made at `moment`. It is for writes that had to wait."""
    token = _call.set(moment)
    try:
        yield
    finally:
        _call.reset(token)


def check_made_after(write: Age, erased_seconds_ago: float) -> None:
    """Refuse a write that is older than the user's erasure.

    Measure `write` first. The time between the two measurements then counts in the write's favour.
    """
    if write.seconds <= erased_seconds_ago:
        return
    if write.sure:
        raise Erased("The user was erased after this write was made, so it was not stored.")
    raise MaybeErased(
        "By this machine's clock, the user was erased after these turns were recorded. But the "
        "machine has restarted since, so the clock may be wrong. To store them all the same, run "
        "`memwell flush --retry-refused`. To delete them, erase the user from this machine."
    )


def _steady() -> float:
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    elif sys.platform == "darwin":  # noqa: RET505 - the form that type checkers understand
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    else:
        return time.monotonic()


@functools.cache
def _run() -> str:
    """Return Linux's boot id. Elsewhere return a random id, which only this process shares."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
    except OSError:
        return secrets.token_hex(8)

"""One time budget for all the steps that share an event loop.

A plain agent's `astep` waits for memory on the loop itself, so each step behind it has waited too.
"""

import asyncio
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from integrations_common import Memory

_CATCH_UP_SECONDS = 0.25  # for the steps that were held up to reach their own recall

_Culprits = dict[str, int]
"""For each service that has just used up a budget, the id of the task that waited for it."""

_stalls: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Culprits]
_stalls = weakref.WeakKeyDictionary()


@contextmanager
def shared_budget(memory: Memory) -> Iterator[bool]:
    """Yield whether a recall may still wait, and note whether it took all of its time."""
    loop, service = _running_loop(), memory.backend.destination
    if not loop or not memory.backend.remote:
        yield True
        return
    culprits, task = _stalls.setdefault(loop, {}), id(asyncio.current_task())
    deadline = time.monotonic() + memory.recall_timeout
    yield culprits.get(service, task) == task
    if time.monotonic() >= deadline:
        culprits[service] = task
        loop.call_later(_CATCH_UP_SECONDS, culprits.pop, service, None)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None

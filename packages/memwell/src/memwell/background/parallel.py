"""Spreading a backlog over the idle cores. The model lets go of the interpreter while it runs."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import TypeVar

from integrations_common.engine_support import Pool, exiting, fork_guard
from memwell.recall.foreground import Foreground

T = TypeVar("T")
R = TypeVar("R")

_BACKLOG = 16  # with fewer items it is a live chat, which takes one thread
_MOST_THREADS = 6  # beyond that, they would only wait for the interpreter

_helpers = Pool("memwell-backlog", _MOST_THREADS - 1)


def cores() -> int:
    """Return the number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def map_for(
    seconds: float, work: Callable[[T], R], items: Sequence[T], foreground: Foreground
) -> list[R]:
    """Return `work(item)`, in order, for as many of the first items as `seconds` allow.

    The result of `work` must depend on its item alone. Then it does not matter which thread took
    which. The extra threads stop as soon as someone recalls.
    """
    stop = time.monotonic() + seconds
    results: dict[int, R] = {}
    places, lock = iter(range(len(items))), threading.Lock()

    def do_next() -> bool:
        with fork_guard:
            if exiting.is_set() or (results and time.monotonic() > stop):
                return False
            with lock:
                place = next(places, None)
            if place is not None:
                results[place] = work(items[place])
            return place is not None

    def help_out() -> None:
        while foreground.is_idle and do_next():
            pass

    extra = min(cores(), _MOST_THREADS) - 1 if len(items) >= _BACKLOG else 0
    helping = [_helpers.submit(help_out) for _ in range(extra if foreground.is_idle else 0)]
    try:
        foreground.give_way()
        while do_next():
            foreground.give_way()
    finally:
        helping = [job for job in helping if not job.cancel()]
        wait(helping)
    for job in helping:
        job.result()  # raises what `work` raised
    return [results[place] for place in range(len(results))]

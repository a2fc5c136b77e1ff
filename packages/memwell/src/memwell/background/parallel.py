"""Spreading a backlog over the idle cores. The model lets go of the interpreter while it runs."""

import os
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, wait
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
) -> Generator[R, None, None]:
    """Yield `work(item)`, in order, for as many of the first items as `seconds` allow.

    The result of `work` must depend on its item alone. Then it does not matter which thread took
    which. The extra threads work ahead while the caller uses a result. They stop as soon as someone
    recalls, or the generator is closed.
    """
    stop = time.monotonic() + seconds
    results: list[Future[R]] = []  # one for each item that a thread has taken
    lock, closed = threading.Lock(), threading.Event()

    def do_next() -> bool:
        with fork_guard:
            with lock:
                place = len(results)
                is_late = place and time.monotonic() > stop
                if place == len(items) or is_late or closed.is_set() or exiting.is_set():
                    return False
                results.append(Future())
            try:
                results[place].set_result(work(items[place]))
            except BaseException as error:  # noqa: BLE001 - raised when its turn comes
                results[place].set_exception(error)
            return True

    def help_out() -> None:
        while foreground.is_idle and do_next():
            pass

    extra = min(cores(), _MOST_THREADS) - 1 if len(items) >= _BACKLOG else 0
    helping = [_helpers.submit(help_out) for _ in range(extra if foreground.is_idle else 0)]
    try:
        for place in range(len(items)):
            foreground.give_way()
            while (place == len(results) or not results[place].done()) and do_next():
                foreground.give_way()
            if place == len(results):
                return
            yield results[place].result()
    finally:
        closed.set()
        wait([job for job in helping if not job.cancel()])

"""Daemon threads that start when there is work and never hold up an exit."""

import _thread
import functools
import queue
import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from integrations_common._runtime import faults
from integrations_common._runtime.fork import ForkAware, exiting
from integrations_common.contract.errors import DeadlineExceeded

T = TypeVar("T")
_Job = tuple[Future[Any], Callable[[], Any], Hashable]

_LINGER_SECONDS = 10.0
_BURST = 8


def start_daemon(name: str, target: Callable[[], None]) -> threading.Thread | None:
    """Return the started thread, or None if Python refuses one, as it does at exit."""
    thread = threading.Thread(target=target, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


class Pool(ForkAware):
    """At most `size` threads. The standard executor will not do: exit waits for its stuck jobs.

    Jobs with the same `key`, such as one user's, take at most `share` of the threads. The rest of
    them wait, and jobs with other keys pass them.
    """

    def __init__(self, name: str, size: int, share: int | None = None) -> None:
        self._name = name
        self._size = size
        self._share = share or size
        super().__init__()

    def renew(self) -> None:
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0
        self._taken: Counter[Hashable] = Counter()
        self._held_back: dict[Hashable, deque[_Job]] = {}

    def submit(self, call: Callable[[], T], key: Hashable = None) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            if key is not None and self._taken[key] >= self._share:
                self._held_back.setdefault(key, deque()).append((future, call, key))
                return future
            self._taken[key] += 1
            if self._threads <= min(self._unfinished, self._size - 1):
                self._threads += self._add_thread()
            self._unfinished += 1
            served = self._threads > 0
        if served:
            self._jobs.put((future, call, key))
        else:
            self._run((future, call, key))
        return future

    def within(self, seconds: float, call: Callable[[], T], key: Hashable = None) -> T:
        """Return the call's result, or raise `DeadlineExceeded` by the wall clock."""
        future = self.submit(call, key)
        if not wait([future], max(seconds, 0)).done:
            future.cancel()
            raise DeadlineExceeded(f"No answer within {max(seconds, 0):.1f} s.")
        return future.result()

    def _add_thread(self) -> bool:
        """Start a thread, and say whether Python allowed it.

        `Thread.start` waits until the thread runs, which takes 10 ms if another thread is busy. A
        burst of calls would stall an event loop for seconds. So after the first `_BURST` threads, a
        throwaway thread makes that call.
        """
        if self._threads < _BURST:
            return start_daemon(self._name, self._serve) is not None

        def start() -> None:
            if not start_daemon(self._name, self._serve):
                with self._lock:
                    self._threads -= 1

        try:
            _thread.start_new_thread(start, ())
        except RuntimeError:
            return False
        return True

    def _serve(self) -> None:
        while True:
            try:
                self._run(self._jobs.get(timeout=_LINGER_SECONDS))
            except queue.Empty:
                with self._lock:
                    if self._unfinished < self._threads:
                        self._threads -= 1
                        return

    def _run(self, job: _Job | None) -> None:
        """Run a job, and then those of its key that were held back."""
        while job:
            future, call, key = job
            settle: Callable[[], None] | None = None
            if future.set_running_or_notify_cancel():
                try:
                    settle = functools.partial(future.set_result, call())
                except BaseException as error:  # noqa: BLE001 - it is the caller's, to raise there
                    settle = functools.partial(future.set_exception, error)
            # Mark the job as finished before its caller wakes. Otherwise the caller's next job
            # would start a thread that is not needed.
            job = self._next_of(key)
            if settle:
                settle()

    def _next_of(self, key: Hashable) -> _Job | None:
        with self._lock:
            if waiting := self._held_back.get(key):
                if len(waiting) == 1:
                    del self._held_back[key]
                return waiting.popleft()
            self._unfinished -= 1
            self._taken[key] -= 1
            if not self._taken[key]:
                del self._taken[key]
            return None


class Background(ForkAware):
    """Calls `step` on one background thread.

    The next call comes on `wake`, or after the number of seconds that `step` last returned.
    """

    def __init__(self, name: str, step: Callable[[], float | None]) -> None:
        self._name = name
        self._step = step
        super().__init__()

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._woken = threading.Event()
        self._thread: threading.Thread | None = None
        self._stopping = False

    def wake(self) -> bool:
        """Ask for a step, and say whether there will be one. At exit there may not."""
        with self._lock:
            self._stopping = False
            if not self._woken.is_set():
                self._woken.set()
            if not self._thread and not exiting.is_set():
                self._thread = start_daemon(self._name, self._loop)
            return self._thread is not None and not exiting.is_set()

    def hurry(self) -> None:
        """Bring the next step forward. Unlike `wake`, this never undoes `stop`."""
        self._woken.set()

    def stop(self, timeout: float) -> None:
        """Take no more steps until woken, and wait for the one under way."""
        with self._lock:
            self._stopping, thread = True, self._thread
            self._woken.set()
        if thread:
            thread.join(timeout)

    @property
    def stopping(self) -> bool:
        """True once the thread should stop. A long step should check it and return early."""
        return self._stopping or exiting.is_set()

    def _loop(self) -> None:
        delay: float | None = 0
        while True:
            self._woken.wait(_LINGER_SECONDS if delay is None else delay)
            with self._lock:
                if self.stopping or (delay is None and not self._woken.is_set()):
                    self._thread = None
                    return
                self._woken.clear()
            delay = _LINGER_SECONDS
            with faults.guard(self._name):
                delay = self._step()

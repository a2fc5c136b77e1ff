"""Several worker processes on one listening socket. A worker that dies is replaced."""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from integrations_common.contract.errors import BackendUnavailable, ConfigurationError
from integrations_common.engine_support import faults

Work = Callable[[Callable[[], object]], None]
"""Serves until SIGTERM. Its argument is called once it is ready. It must be picklable."""

_RESTART_SECONDS = 1.0

# Not a fork: a fresh interpreter inherits no thread, lock or connection.
_context = multiprocessing.get_context("spawn")


def supervise(work: Work, count: int, on_ready: Callable[[], None], grace: float) -> None:
    """Keep `count` workers running until SIGINT or SIGTERM, then give them `grace` seconds."""
    stops: list[int] = []
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: stops.append(number))
    with tempfile.TemporaryDirectory(prefix="memwell-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # where the workers add up their counts
        workers: list[BaseProcess] = []
        try:
            _start_all(work, count, workers, stops)
            on_ready()
            while not stops:
                wait([worker.sentinel for worker in workers], timeout=0.2)
                _replace_dead(work, workers, stops)
        finally:
            for worker in workers:
                worker.terminate()
            deadline = time.monotonic() + grace
            for worker in workers:
                worker.join(max(deadline - time.monotonic(), 0))
                worker.kill()


def _start_all(work: Work, count: int, workers: list[BaseProcess], stops: list[int]) -> None:
    """Wait for all, or the first that is ready would take every client's connection."""
    pipes = [_context.Pipe(duplex=False) for _ in range(count)]
    for _, ours in pipes:
        workers.append(_start(work, ours.send_bytes))
        ours.close()
    for theirs, _ in pipes:
        try:
            theirs.recv_bytes()
        except EOFError:
            if not stops:
                raise ConfigurationError("A worker could not start. Its error is above.") from None


def _replace_dead(work: Work, workers: list[BaseProcess], stops: list[int]) -> None:
    for place, worker in enumerate(workers):
        if not worker.is_alive():
            time.sleep(_RESTART_SECONDS)  # so that one that cannot start does not spin
            if not stops:
                cause = BackendUnavailable(f"It ended with the exit code {worker.exitcode}.")
                faults.report(f"Worker {worker.pid} is replaced", cause)
                workers[place] = _start(work, len)


def _start(work: Work, tell: Callable[[bytes], object]) -> BaseProcess:
    process = _context.Process(target=_run, args=(work, tell), name="memwell-worker")
    process.start()
    return process


def _run(work: Work, tell: Callable[[bytes], object]) -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    with suppress(KeyboardInterrupt):  # Ctrl-C while it was still starting
        work(lambda: tell(b"ready"))


def _stop_with_parent() -> None:
    """A worker that outlived a killed supervisor would keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

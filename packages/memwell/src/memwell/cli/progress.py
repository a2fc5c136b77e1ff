"""Progress bars on stderr, for a terminal only."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

from integrations_common import BackendError, Memory

_POLL_SECONDS = 0.25


@contextlib.contextmanager
def bar(title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Give a function that takes how much is done. With no total, the bar only shows life."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=total)
        yield lambda done: progress.update(task, completed=done)


def finish(memory: Memory, timeout: float | None = None, *, retry_refused: bool = False) -> int:
    """Flush, and return the number of turns that still wait for a model."""
    total, over = memory.backend.pending(memory.scope), threading.Event()
    with bar("Indexing", total or None) as show:

        def watch() -> None:
            with contextlib.suppress(BackendError):  # the flush raises it too
                while total and not over.wait(_POLL_SECONDS):
                    show(total - memory.backend.pending(memory.scope))

        threading.Thread(target=watch, daemon=True).start()
        try:
            memory.flush(timeout, retry_refused=retry_refused)
        finally:
            over.set()
    return memory.backend.pending(memory.scope)

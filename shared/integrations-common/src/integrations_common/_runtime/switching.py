"""Keeping a queue of writers moving beside a thread that computes.

A transaction lets go of the interpreter a dozen times. Beside a busy thread, such as one that reads
a huge turn, it gets the interpreter back only after Python's switch interval of 5 ms. With 200
writers in line, the last would wait for over ten seconds. Nothing but a shorter interval avoids
that. So it is shortened while a writer has waited long, and put back afterwards.
"""

import sys
import threading

from integrations_common._runtime.fork import ForkAware

_SHORT_SECONDS = 0.0005  # each thread that wants the interpreter also wakes this often


class _QuickSwitching(ForkAware):
    _usual: float | None = None

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._count = 0
        self._restore()

    def __enter__(self) -> None:
        with self._lock:
            self._count += 1
            if self._usual is None and sys.getswitchinterval() > _SHORT_SECONDS:
                self._usual = sys.getswitchinterval()
                sys.setswitchinterval(_SHORT_SECONDS)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._count -= 1
            if not self._count:
                self._restore()

    def _restore(self) -> None:
        if self._usual is not None:
            # Python rounds down to whole microseconds, so the exact value could lose one.
            sys.setswitchinterval(self._usual + 1e-7)
            self._usual = None


quick_switching = _QuickSwitching()

"""Keeping a queue of writers moving while another thread is busy computing.

A transaction releases Python's global interpreter lock (GIL) a dozen times. If another thread is
busy, for example with a huge turn, the transaction gets the GIL back each time only after Python's
switch interval of 5 ms. With 200 writers in line, the last would wait for over ten seconds. Only a
shorter interval avoids that. So the interval is shortened while any writer has waited long, and is
restored afterwards.
"""

import sys
import threading

from integrations_common._runtime.fork import ForkAware

# Not shorter, because each thread that waits for the GIL also wakes this often.
_SHORT_SECONDS = 0.0005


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

"""The setting `--expire-older-than`: deleting old turns while the server runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import BackendUnavailable
from integrations_common.engine_support import Background, faults

_PASS_SECONDS = 3600.0
_RETRY_SECONDS = 60.0


@contextmanager
def expiring(backend: Backend, age: timedelta) -> Iterator[None]:
    """Delete what is older than `age`, at once and then every hour, until the block ends."""

    def one_pass() -> float:
        try:
            backend.expire(datetime.now(UTC) - age, None)
        except BackendUnavailable as error:
            faults.report("Old turns could not be deleted, so it is tried again soon", error)
            return _RETRY_SECONDS
        return _PASS_SECONDS

    passes = Background("memwell-retention", one_pass)
    passes.wake()
    try:
        yield
    finally:
        passes.stop(timeout=2)  # each step is a transaction, so a pass may end anywhere

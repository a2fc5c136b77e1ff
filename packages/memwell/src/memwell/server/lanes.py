"""Which lane each route's requests wait in, and how long they may wait for the database."""

import time
from typing import Any

from integrations_common.backends.memwell_http.wire import LONGEST_WAIT
from integrations_common.contract.defaults import RECALL_SECONDS
from memwell.server.admission import Kind, Lane

_FULL_SECONDS = 2.0  # for how long a refusal counts against `/ready`
_REPLY_SECONDS = 0.1

_RECALLS = ("/v1/recall", "/v1/recollect", "/v1/context", "/recall", "/search/conversations")
_FLUSHES = ("/v1/flush", "/session/end")
# memwell's client retries from its outbox, so it is told soon. Other writers may not retry.
_WRITES = {"/v1/record": 1.5, "/v1/erasure": 1.5, "/v1/remember": 8.0, "/capture": 8.0}


class Lanes:
    """`remote` says that the database is across a network, so that more requests can overlap."""

    def __init__(self, *, remote: bool) -> None:
        # With a smaller share, users who are merely busy would be served out of order, and the
        # slowest answers would take twice the usual time. A flood delays others by this many.
        self._recalls = Lane("recall", Kind(4 if remote else 2, 12, RECALL_SECONDS))
        self._writes = Lane("write", Kind(4, 2, _WRITES["/v1/record"]))
        self._flushes = Lane("flush", Kind(8, 256, LONGEST_WAIT))
        self._others = Lane("other", Kind(2, 4, LONGEST_WAIT))
        self.uploads = Lane("upload", Kind(1, 2, LONGEST_WAIT))
        """For checking the token of a large body, and for decoding that body."""

    @property
    def are_full(self) -> bool:
        refused_at = max(self._recalls.refused_at, self._writes.refused_at)
        return time.monotonic() < refused_at + _FULL_SECONDS

    def choose(self, path: str, body: Any) -> tuple[Lane, float | None]:
        """Return the lane, and the seconds until the request's deadline if it has one."""
        if path in _RECALLS:
            return self._recalls, _timeout(body, RECALL_SECONDS) - _REPLY_SECONDS
        if path in _WRITES:
            return self._writes, _WRITES[path]
        if path in _FLUSHES:
            return self._flushes, _timeout(body, LONGEST_WAIT)
        return self._others, None


def _timeout(body: Any, default: float) -> float:
    """The body is not validated yet. A wrong `timeout` is refused later."""
    given = body.get("timeout") if isinstance(body, dict) else None
    if isinstance(given, int | float) and given >= 0:
        return max(min(given, LONGEST_WAIT), 2 * _REPLY_SECONDS)
    return default

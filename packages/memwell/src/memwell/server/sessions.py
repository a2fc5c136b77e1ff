"""The inspector's sign-ins.

A browser sends a host's cookies to all of its ports, so the cookie is never the token itself.
"""

import secrets
import threading
from dataclasses import dataclass

from cachetools import TTLCache

SESSION_SECONDS = 12 * 3600
_MOST_SESSIONS = 10_000


@dataclass(frozen=True, slots=True)
class Session:
    digest: str
    """Its token's, which is checked again for each page."""
    csrf: str


class Sessions:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: TTLCache[str, Session] = TTLCache(_MOST_SESSIONS, SESSION_SECONDS)

    def start(self, digest: str) -> str:
        """Return the new session's cookie."""
        cookie = secrets.token_urlsafe(32)
        with self._lock:
            self._open[cookie] = Session(digest, secrets.token_urlsafe(32))
        return cookie

    def find(self, cookie: str) -> Session | None:
        with self._lock:
            return self._open.get(cookie)

    def end(self, cookie: str) -> None:
        with self._lock:
            self._open.pop(cookie, None)

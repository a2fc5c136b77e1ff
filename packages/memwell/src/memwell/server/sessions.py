"""The inspector's sign-ins.

A browser sends a host's cookies to all of its ports, so the cookie is never the token itself.
"""

import secrets
from dataclasses import dataclass

from memwell.store import sessions
from memwell.store.database import Database
from memwell.store.tokens import digest_of

SESSION_SECONDS = 12 * 3600


@dataclass(frozen=True, slots=True)
class Session:
    digest: str
    """The hash of the token that signed in. The token is checked again for each page."""
    csrf: str


@dataclass(frozen=True, slots=True)
class Sessions:
    db: Database

    def start(self, digest: str) -> str:
        """Return the new session's cookie. The store keeps only its hash."""
        cookie = secrets.token_urlsafe(32)
        sessions.start(self.db, digest_of(cookie), digest, SESSION_SECONDS)
        return cookie

    def find(self, cookie: str) -> Session | None:
        digest = sessions.token_of(self.db, digest_of(cookie))
        return Session(digest, csrf=digest_of(f"form {cookie}")) if digest else None

    def end(self, cookie: str) -> None:
        sessions.end(self.db, digest_of(cookie))

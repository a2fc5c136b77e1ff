"""The inspector's sign-ins. They are in the store, so that every worker and server knows them."""

from datetime import UTC, datetime, timedelta

from memwell.store.database import Database, to_micros

TABLE = """CREATE TABLE sessions (
    digest TEXT NOT NULL PRIMARY KEY, token TEXT NOT NULL, expires_at BIGINT NOT NULL)"""
"""`digest` is the hash of the cookie, and `token` that of the token which signed in."""

_MOST_FOR_A_TOKEN = 100


def start(db: Database, digest: str, token: str, seconds: int) -> None:
    """Add a sign-in. Those that expired go, and so do the oldest of a token that has too many."""
    now = datetime.now(UTC)
    with db.write() as tx:
        tx.execute(
            "DELETE FROM sessions WHERE expires_at <= ? OR (token = ? AND digest NOT IN "
            "(SELECT digest FROM sessions WHERE token = ? ORDER BY expires_at DESC LIMIT ?))",
            (to_micros(now), token, token, _MOST_FOR_A_TOKEN - 1),
        )
        expires_at = to_micros(now + timedelta(seconds=seconds))
        tx.execute("INSERT INTO sessions VALUES (?, ?, ?)", (digest, token, expires_at))


def token_of(db: Database, digest: str) -> str | None:
    query = "SELECT token FROM sessions WHERE digest = ? AND expires_at > ?"
    with db.read() as tx:
        row = tx.execute(query, (digest, to_micros(datetime.now(UTC)))).fetchone()
    return row[0] if row else None


def end(db: Database, digest: str) -> None:
    with db.write() as tx:
        tx.execute("DELETE FROM sessions WHERE digest = ?", (digest,))

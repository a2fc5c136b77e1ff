"""The server's access tokens. Only their hashes are kept."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from integrations_common.backends.memwell_http import wire
from integrations_common.contract import limits
from integrations_common.contract.types import Scope
from memwell.store.database import Database, from_micros, to_micros

_COLUMNS = "id, scope, label, created_at, revoked_at, shared"


@dataclass(frozen=True, slots=True)
class Token:
    """All that is known of a token. One with no `scope` is a service's, and may name any user."""

    id: str
    scope: Scope | None
    label: str | None
    created_at: datetime
    revoked_at: datetime | None
    shared: tuple[str, ...] = ()
    """The other users of the same tenant whose memory a user's token may search."""


def digest_of(secret: str) -> str:
    """Hash a token. It has 160 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(
    db: Database, scope: Scope | None, label: str | None = None, shared: Sequence[str] = ()
) -> str:
    """Return a new token. This is the only time that it can be read."""
    named = {"The label": label}
    if scope:
        named |= {"The user": scope.user_id, "The tenant": scope.tenant_id}
    for name, value in named.items():
        if value is not None:
            limits.check_id(name, value)
    readable = json.dumps([limits.check_id("A shared user's id", id) for id in shared])
    secret = f"memwell_{wire.account_of(scope)}{secrets.token_hex(20)}"
    digest = digest_of(secret)
    row = (digest, digest[:12], scope and scope.key, label, to_micros(datetime.now(UTC)))
    with db.write() as tx:
        insert = f"INSERT INTO tokens (digest, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, NULL, ?)"
        tx.execute(insert, (*row, readable))
    return secret


def find(db: Database, digest: str) -> Token | None:
    with db.read() as tx:
        row = tx.execute(f"SELECT {_COLUMNS} FROM tokens WHERE digest = ?", (digest,)).fetchone()
    return _token(*row) if row else None


def listed(db: Database) -> list[Token]:
    """Return every token, revoked ones too, oldest first."""
    with db.read() as tx:
        rows = tx.execute(f"SELECT {_COLUMNS} FROM tokens ORDER BY created_at").fetchall()
    return [_token(*row) for row in rows]


def revoke(db: Database, id_or_secret: str) -> bool:
    """End a token for good, and say whether there is one."""
    limits.check_id("The token's id", id_or_secret)
    update = "UPDATE tokens SET revoked_at = coalesce(revoked_at, ?) WHERE id = ? OR digest = ?"
    values = (to_micros(datetime.now(UTC)), id_or_secret, digest_of(id_or_secret))
    with db.write() as tx:
        return bool(tx.execute(update, values).rowcount)


def _token(
    id: str,
    scope: str | None,
    label: str | None,
    created: int,
    revoked: int | None,
    shared: str | None,
) -> Token:
    return Token(
        id,
        Scope.from_key(scope) if scope else None,
        label,
        from_micros(created),
        from_micros(revoked) if revoked else None,
        tuple(json.loads(shared or "[]")),
    )

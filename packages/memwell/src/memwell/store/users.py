"""The user's row: the lock that orders their writes, and the clock that readers follow."""

import functools
import secrets
from typing import NamedTuple

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Scope
from memwell.store.database import Transaction
from memwell.store.schema import USER_TABLES

_COLUMNS = "owner, epoch, seq, facts_seq, forgot_seq, model"


class User(NamedTuple):
    owner: str
    epoch: str
    seq: int
    facts_seq: int
    forgot_seq: int
    model: str


@functools.lru_cache(maxsize=1024)
def owner_of(scope: Scope) -> str:
    """Return the short key that all of a user's rows start with."""
    return seed(scope.user_id, scope.tenant_id)


def find(tx: Transaction, owner: str) -> User | None:
    row = tx.execute(f"SELECT {_COLUMNS} FROM users WHERE owner = ?", (owner,)).fetchone()
    return User(*row) if row else None


def lock(tx: Transaction, owner: str) -> User | None:
    """Start a write: take the user's next sequence number, and hold their row to the commit.

    A database sequence would not do, because a reader would skip a number that commits late.
    """
    update = f"UPDATE users SET seq = seq + 1 WHERE owner = ? RETURNING {_COLUMNS}"
    rows = tx.execute(update, (owner,)).fetchall()
    return User(*rows[0]) if rows else None


def lock_or_create(tx: Transaction, scope: Scope, model: str, numbers: int) -> User:
    """Like `lock`, taking `numbers` at once. A new or erased user starts a random epoch."""
    rows = tx.execute(
        "INSERT INTO users VALUES (?, ?, ?, ?, 0, 0, ?) ON CONFLICT (owner) "
        f"DO UPDATE SET seq = users.seq + excluded.seq RETURNING {_COLUMNS}",
        (owner_of(scope), scope.key, secrets.token_hex(8), numbers, model),
    ).fetchall()
    return User(*rows[0])


def lock_unchanged(tx: Transaction, before: User) -> User | None:
    """Like `lock`, for work begun at `before`: None if its text may since have been deleted."""
    user = lock(tx, before.owner)
    if user and (user.epoch, user.forgot_seq) == (before.epoch, before.forgot_seq):
        return user
    return None


def facts_changed(tx: Transaction, user: User) -> None:
    tx.execute("UPDATE users SET facts_seq = seq WHERE owner = ?", (user.owner,))


def with_work(tx: Transaction, bits: int) -> list[Scope]:
    rows = tx.execute(
        "SELECT scope FROM users WHERE owner IN "
        "(SELECT owner FROM entries WHERE todo <> 0 AND todo & ? <> 0)",
        (bits,),
    )
    return [Scope.from_key(key) for (key,) in rows]


def text_deleted(tx: Transaction, user: User) -> None:
    tx.execute("UPDATE users SET facts_seq = seq, forgot_seq = seq WHERE owner = ?", (user.owner,))


def delete(tx: Transaction, owner: str) -> None:
    """Delete the user's rows in every table."""
    for table in USER_TABLES:
        tx.execute(f"DELETE FROM {table} WHERE owner = ?", (owner,))

"""The user's row. Each write locks it and takes its next number, which readers catch up by."""

import functools
import secrets
import time
from typing import NamedTuple

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Scope
from memwell.store import erasure_times
from memwell.store.database import Transaction
from memwell.store.table import Private, Table


class User(NamedTuple):
    owner: str
    epoch: str
    """Random, and new after an erase. What was cached under another epoch is dropped."""
    seq: int
    """Counts the user's writes."""
    facts_seq: int
    """The value of `seq` at the last change of a fact."""
    forgot_seq: int
    """The value of `seq` at the last deletion."""
    model: str
    """The embedder that made the user's vectors."""
    expiring: int = 0
    """1 once the user has stored a note that expires. Other users' reads skip that check."""
    erased: str | None = None
    """When the user or their tenant was erased, if ever: see erasure_times.py."""


# `name` and `tenant` are the hashes below. `active_at` is the time of the last write.
USERS = Table("users", ["owner"], User, scope=Private[str], name=str, tenant=str, active_at=int)

_COLUMNS = ", ".join(User._fields)


def name_key(user_id: str) -> str:
    return seed("user", user_id)


def tenant_key(tenant_id: str | None) -> str:
    return seed("tenant", tenant_id)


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
    return _advance(tx, owner, "seq = seq + 1")


def hold(tx: Transaction, owner: str) -> User | None:
    """Like `lock`, for a write that no reader has to catch up with."""
    return _advance(tx, owner, "seq = seq")


def lock_or_create(tx: Transaction, scope: Scope, model: str, numbers: int) -> User:
    """Like `lock`, taking `numbers` at once. A new or erased user starts a random epoch."""
    owner, now = owner_of(scope), time.time_ns() // 1000
    while not (user := _advance(tx, owner, "seq = seq + ?, active_at = ?", numbers, now)):
        tenant = tenant_key(scope.tenant_id)
        erasure_times.lock_tenant(tx, tenant, erasing=False)
        new = User(owner, secrets.token_hex(8), 0, 0, 0, model)._asdict()
        new.update(scope=scope.key, name=name_key(scope.user_id), tenant=tenant, active_at=now)
        USERS.insert_if_absent(tx, new)
        copy_erasure_times(tx, scope)  # only now: the insert may have waited for an erase
    return user


def copy_erasure_times(tx: Transaction, scope: Scope) -> None:
    times = erasure_times.read(tx, owner_of(scope), tenant_key(scope.tenant_id))
    _advance(tx, owner_of(scope), "erased = ?", times)


def _advance(tx: Transaction, owner: str, changes: str, *values: object) -> User | None:
    update = f"UPDATE {USERS.rows(tx)} SET {changes} WHERE owner = ? RETURNING {_COLUMNS}"
    rows = tx.execute(update, (*values, owner)).fetchall()
    return User(*rows[0]) if rows else None


def lock_unchanged(tx: Transaction, before: User) -> User | None:
    """Like `lock`, for work begun at `before`: None if its text may since have been deleted."""
    user = lock(tx, before.owner)
    if user and (user.epoch, user.forgot_seq) == (before.epoch, before.forgot_seq):
        return user
    return None


def facts_changed(tx: Transaction, user: User) -> None:
    _advance(tx, user.owner, "facts_seq = seq")


def with_work(tx: Transaction, bits: int) -> list[Scope]:
    rows = tx.execute(
        "SELECT scope FROM users WHERE owner IN "
        "(SELECT owner FROM entries WHERE todo <> 0 AND todo & ? <> 0)",
        (bits,),
    )
    return [Scope.from_key(key) for (key,) in rows]


def text_deleted(tx: Transaction, user: User) -> None:
    _advance(tx, user.owner, "facts_seq = seq, forgot_seq = seq")


def start_epoch(tx: Transaction, user: User) -> None:
    """Make every process drop what it has cached of this user."""
    _advance(tx, user.owner, "epoch = ?", secrets.token_hex(8))

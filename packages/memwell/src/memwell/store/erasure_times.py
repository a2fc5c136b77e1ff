"""When a user or a tenant was erased. A hash of their id and that time are all that remains.

A user's row holds a copy of the times that apply to the user, so a write needs no further query.
"""

import json
import time
from dataclasses import astuple
from typing import Any

from integrations_common.contract.ids import seed
from integrations_common.contract.moments import Moment
from memwell.store.database import Transaction, marks
from memwell.store.table import is_sqlite

CREATE = "CREATE TABLE erasures (key TEXT NOT NULL PRIMARY KEY, time TEXT NOT NULL)"


def note(tx: Transaction, key: str) -> None:
    """Note that the user with this `owner`, or the tenant with this `tenant_key`, is erased now."""
    tx.execute(
        "INSERT INTO erasures VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET time = excluded.time",
        (key, json.dumps([_store_clock(tx), *astuple(Moment.now())])),
    )


def lock_tenant(tx: Transaction, tenant: str, *, erasing: bool) -> None:
    """Keep a tenant's erase from passing over a user whose first write is not yet committed."""
    if not is_sqlite(tx):  # SQLite has one writer at a time
        lock = "pg_advisory_xact_lock" if erasing else "pg_advisory_xact_lock_shared"
        tx.execute(f"SELECT {lock}(hashtextextended(current_schema() || ?, 0))", (tenant,))


def read(tx: Transaction, *keys: str) -> str | None:
    """Return the times for these keys as one value, or None if there are none."""
    query = f"SELECT key, time FROM erasures WHERE key IN ({marks(keys)}) ORDER BY key"
    times = {key: json.loads(time) for key, time in tx.execute(query, keys)}
    return json.dumps(times) if times else None


def id_of(times: str) -> str:
    return seed(times)


def ages(tx: Transaction, times: str) -> dict[str, float]:
    """Return how many seconds ago each erasure was. Below zero, the clock was set back since."""
    return {key: _age(tx, *time) for key, time in json.loads(times).items()}


def discard(tx: Transaction, key: str) -> None:
    tx.execute("DELETE FROM erasures WHERE key = ?", (key,))


def _age(tx: Transaction, store_time: float, *moment: Any) -> float:
    """The machine that erased can use its steady clock. Others go by the database's clock."""
    then = Moment(*moment)
    return then.age().seconds if then.run == Moment.now().run else _store_clock(tx) - store_time


def _store_clock(tx: Transaction) -> float:
    if is_sqlite(tx):
        return time.time()
    return float(tx.execute("SELECT extract(epoch FROM clock_timestamp())").fetchone()[0])

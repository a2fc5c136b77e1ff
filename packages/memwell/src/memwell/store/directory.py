"""Listing users. A page costs what its own users hold, however many others there are."""

from typing import Any

from integrations_common.contract.types import Scope, UserPage, UserSummary
from memwell.store.database import Transaction, from_micros
from memwell.store.mentions import HOLDS
from memwell.store.users import name_key, tenant_key

_TURNS = "FROM entries AS e WHERE e.owner = users.owner AND kind = 'turn' AND text IS NOT NULL"
_SUMMARY = (
    f"(SELECT count(DISTINCT conversation || space) {_TURNS}), (SELECT count(*) {_TURNS}), "
    "(SELECT count(DISTINCT fact) FROM mentions AS m WHERE m.owner = users.owner "
    f"AND status = {HOLDS} AND ended_at IS NULL), active_at"
)


def page(
    tx: Transaction, tenant_id: str | None, user_id: str | None, after: str | None, limit: int
) -> UserPage:
    rows = _select(tx, f"scope, {_SUMMARY}", tenant_id, user_id, after, limit)
    users = []
    for _, key, conversations, turns, facts, active_at in rows:
        scope, last = Scope.from_key(key), from_micros(active_at)
        users.append(UserSummary(scope.user_id, scope.tenant_id, conversations, turns, facts, last))
    more = len(rows) == limit and _select(tx, "1", tenant_id, user_id, rows[-1][0], 1)
    return UserPage(tuple(users), rows[-1][0] if more else None)


def scopes(tx: Transaction, tenant_id: str | None, after: str | None, limit: int) -> list[Any]:
    """Return a page of `(owner, scope)`, without the counts."""
    rows = _select(tx, "scope", tenant_id, None, after, limit)
    return [(owner, Scope.from_key(key)) for owner, key in rows]


def _select(
    tx: Transaction,
    columns: str,
    tenant_id: str | None,
    user_id: str | None,
    after: str | None,
    limit: int,
) -> list[Any]:
    conditions = {"owner > ?": after or ""}
    if tenant_id is not None:
        conditions["tenant = ?"] = tenant_key(tenant_id)
    if user_id is not None:
        conditions["name = ?"] = name_key(user_id)
    return tx.execute(
        f"SELECT owner, {columns} FROM users WHERE {' AND '.join(conditions)} "
        "ORDER BY owner LIMIT ?",
        (*conditions.values(), limit),
    ).fetchall()

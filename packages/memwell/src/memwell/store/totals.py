"""Counts over the whole store, for `memwell doctor`."""

from memwell.store.database import Transaction
from memwell.store.schema import DISTIL, EMBED, REFINE, SUMMARISE

_COUNTS = {
    "users": "SELECT count(*) FROM users",
    "turns": "SELECT count(*) FROM entries WHERE kind = 'turn' AND text IS NOT NULL",
    "facts": "SELECT count(*) FROM "
    "(SELECT DISTINCT owner, fact FROM mentions WHERE status = 0 AND ended_at IS NULL) AS held",
    **{
        f"waiting_{name}": f"SELECT count(*) FROM entries WHERE todo <> 0 AND todo & {bit} <> 0"
        for name, bit in (
            ("for_vectors", EMBED),
            ("for_facts", DISTIL),
            ("for_llm", REFINE | SUMMARISE),
        )
    },
}


def totals(tx: Transaction) -> dict[str, int]:
    return {name: tx.execute(sql).fetchone()[0] for name, sql in _COUNTS.items()}


def users_by_model(tx: Transaction) -> dict[str, int]:
    return dict(tx.execute("SELECT model, count(*) FROM users GROUP BY model").fetchall())

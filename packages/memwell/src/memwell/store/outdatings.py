"""Facts with no namespace that a namespace's later statement outdates, for its own readers only.

"I moved to Ghent" in the namespace `billing` leaves "I live in Porto" as it is stored. A row here
makes `billing`'s view show that fact as ended.
"""

from collections.abc import Iterable
from typing import NamedTuple

from memwell.store.database import Transaction
from memwell.store.entries import space_key
from memwell.store.mentions import HOLDS, MENTIONS
from memwell.store.users import User

CREATE = """CREATE TABLE outdatings (
    owner TEXT NOT NULL, fact TEXT NOT NULL, space TEXT NOT NULL, ended_by TEXT NOT NULL,
    ended_at BIGINT NOT NULL, PRIMARY KEY (owner, fact, space, ended_by))"""


class Outdating(NamedTuple):
    fact: str
    namespace: str
    ended_by: str
    ended_at: int


def save(tx: Transaction, user: User, found: Iterable[Outdating]) -> None:
    for fact, namespace, by, at in found:
        tx.execute(
            "INSERT INTO outdatings VALUES (?, ?, ?, ?, ?) ON CONFLICT "
            "(owner, fact, space, ended_by) DO UPDATE SET ended_at = excluded.ended_at",
            (user.owner, fact, space_key(namespace), by, at),
        )
        # So that the namespace's readers, who catch up by `seq`, read the fact again.
        MENTIONS.update(tx, "owner = ? AND fact = ?", (user.owner, fact), seq=user.seq)


def delete(tx: Transaction, owner: str) -> None:
    tx.execute("DELETE FROM outdatings WHERE owner = ?", (owner,))


def values_of_ending(owner: str, namespace: str) -> list[str]:
    return [owner, space_key(namespace), owner, owner]


def ending(column: str, mentions: str) -> str:
    """Return SQL for `ended_at` or `ended_by` of the mention `m`, as one namespace sees it.

    It takes `values_of_ending` as its values. A row counts only while the statement that
    made it is there, and the fact was neither said again nor reinstated since.
    """
    of_fact = f"SELECT 1 FROM {mentions} AS s WHERE s.owner = ? AND s.fact"
    return (
        f"coalesce(m.{column}, (SELECT o.{column} FROM outdatings AS o "
        "WHERE o.owner = ? AND o.fact = m.fact AND o.space = ? "
        f"AND EXISTS ({of_fact} = o.ended_by AND s.status = {HOLDS}) "
        f"AND NOT EXISTS ({of_fact} = o.fact "
        "AND (s.at > o.ended_at OR s.spared_until >= o.ended_at)) "
        "ORDER BY o.ended_at, o.ended_by LIMIT 1))"
    )

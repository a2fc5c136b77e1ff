"""A user's conversations. The same id in two namespaces names two conversations."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from integrations_common.contract.types import Conversation
from memwell.store import entries
from memwell.store.database import Transaction, from_micros
from memwell.store.entries import Stored, conversation_key, entry_id, space_key

_SPOKEN = "kind = 'turn' AND text IS NOT NULL"
_IN = "conversation = ? AND space = ?"


class ConversationRef(NamedTuple):
    id: str | None
    namespace: str | None = None

    def keys(self, owner: str) -> tuple[str | None, str]:
        """Return the values of the columns `conversation` and `space`."""
        return conversation_key(owner, self.id), space_key(self.namespace)


def visible(tx: Transaction, owner: str, wanted: ConversationRef) -> list[ConversationRef]:
    """Return what a reader means by an id: its own namespace's conversation, if there is one.

    Otherwise it means those of that id that `tx` shows.
    """
    if Ledger(tx, owner, wanted).size():
        return [wanted]
    rows = tx.execute(
        "SELECT DISTINCT namespace FROM entries WHERE owner = ? AND conversation = ?",
        (owner, conversation_key(owner, wanted.id)),
    )
    return [ConversationRef(wanted.id, namespace) for (namespace,) in rows]


def history(
    tx: Transaction, owner: str, conversation: ConversationRef, start: int = 0, end: int = 2**62
) -> list[Stored]:
    """Return a conversation's turns whose places are in `start:end`."""
    rest = f"AND {_IN} AND place >= ? AND place < ? AND {_SPOKEN} ORDER BY place"
    return entries.select(tx, owner, rest, *conversation.keys(owner), start, end)


def living(
    tx: Transaction, owner: str, conversation: ConversationRef, start: int, limit: int
) -> list[Stored]:
    """Return its entries that are no tombstones, from place `start` on. Kept facts count too."""
    rest = f"AND {_IN} AND place >= ? AND text IS NOT NULL ORDER BY place LIMIT ?"
    return entries.select(tx, owner, rest, *conversation.keys(owner), start, limit)


def listed(tx: Transaction, owner: str) -> list[Conversation]:
    rows = tx.execute(
        "SELECT conversation_id, count(*), min(at), max(at), namespace FROM entries "
        f"WHERE owner = ? AND {_SPOKEN} GROUP BY conversation_id, namespace "
        "ORDER BY min(at), min(n)",
        (owner,),
    )
    return [
        Conversation(id, count, from_micros(start), from_micros(end), namespace)
        for id, count, start, end, namespace in rows
    ]


def numbers_in(tx: Transaction, owner: str, conversation: ConversationRef, start: int) -> list[Any]:
    """Return `(turn_id, n)` for a conversation's entries from place `start` on."""
    return tx.execute(
        f"SELECT turn_id, n FROM entries WHERE owner = ? AND {_IN} AND place >= ?",
        (owner, *conversation.keys(owner), start),
    ).fetchall()


@dataclass(frozen=True, slots=True)
class Ledger:
    """What `ids.new_turns` asks about one conversation. Tombstones count."""

    tx: Transaction
    owner: str
    conversation: ConversationRef

    def by_id(self, turn_id: str) -> str | None:
        id = entry_id(self.owner, self.conversation.id, turn_id, self.conversation.namespace)
        query = "SELECT fingerprint FROM entries WHERE owner = ? AND id = ?"
        row = self.tx.execute(query, (self.owner, id)).fetchone()
        return row[0] if row else None

    def first(self, count: int) -> list[str]:
        return self._ordered("fingerprint", "ASC", count)

    def last(self, count: int) -> list[str]:
        return self._ordered("fingerprint", "DESC", count)[::-1]

    def size(self) -> int:
        return int(next(iter(self._ordered("place + 1", "DESC", 1)), 0))

    def _ordered(self, what: str, direction: str, count: int) -> list[Any]:
        rows = self.tx.execute(
            f"SELECT {what} FROM entries WHERE owner = ? AND {_IN} "
            f"ORDER BY place {direction} LIMIT ?",
            (self.owner, *self.conversation.keys(self.owner), count),
        )
        return [value for (value,) in rows]

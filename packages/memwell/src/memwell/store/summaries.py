"""What an LLM wrote, under keys that name what it was written from."""

from collections.abc import Sequence

from integrations_common.contract.ids import seed
from memwell.store import entries
from memwell.store.conversations import ConversationRef
from memwell.store.database import Transaction, marks
from memwell.store.entries import Stored, in_chunks
from memwell.store.schema import SUMMARISE
from memwell.store.table import Private, Table
from memwell.store.users import User

SUMMARIES = Table("summaries", ["owner", "key"], owner=str, key=str, text=Private[str])

CHUNK_TURNS = 20
"""An LLM summarises this many turns at a time, once all of them are there."""


def chunk_key(conversation: ConversationRef, chunk: int) -> str:
    namespace = [conversation.namespace] if conversation.namespace else []
    return f"chunk:{seed(conversation.id, chunk, *namespace)}"


def title_key(*parts: str | int) -> str:
    return f"title:{seed(*parts)}"


def drop(tx: Transaction, user: User, entry: Stored) -> None:
    """Delete all that may have been written from an entry, and have it written afresh."""
    conversation = ConversationRef(entry.conversation_id, entry.namespace)
    chunk = chunk_key(conversation, entry.place // CHUNK_TURNS)
    # Any title may rest on the entry. Their keys sort after those of the chunks.
    titles = SUMMARIES.delete(tx, "owner = ? AND key >= 'title'", (user.owner,))
    if SUMMARIES.delete(tx, "owner = ? AND key = ?", (user.owner, chunk)) or titles:
        entries.add_to_do(tx, user, entry.n, SUMMARISE)


def read(tx: Transaction, owner: str, keys: Sequence[str]) -> dict[str, str]:
    query = "SELECT key, text FROM summaries WHERE owner = ? AND key IN ({})"
    rows = (tx.execute(query.format(marks(some)), (owner, *some)) for some in in_chunks(keys))
    return {key: text for found in rows for key, text in found}


def save(tx: Transaction, user: User, texts: dict[str, str]) -> None:
    """An empty text says that the LLM was asked, and that the built-in result stands."""
    SUMMARIES.save(tx, ({"owner": user.owner, "key": key, "text": texts[key]} for key in texts))

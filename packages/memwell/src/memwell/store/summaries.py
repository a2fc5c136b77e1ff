"""What an LLM wrote, under keys that name what it was written from."""

from collections.abc import Sequence

from memwell.store.database import Transaction, marks
from memwell.store.entries import in_chunks
from memwell.store.users import User


def read(tx: Transaction, owner: str, keys: Sequence[str]) -> dict[str, str]:
    query = "SELECT key, text FROM summaries WHERE owner = ? AND key IN ({})"
    rows = (tx.execute(query.format(marks(some)), (owner, *some)) for some in in_chunks(keys))
    return {key: text for found in rows for key, text in found}


def save(tx: Transaction, user: User, texts: dict[str, str]) -> None:
    """An empty text says that the LLM was asked, and that the built-in result stands."""
    tx.executemany(
        "INSERT INTO summaries VALUES (?, ?, ?) "
        "ON CONFLICT (owner, key) DO UPDATE SET text = excluded.text",
        [(user.owner, key, text) for key, text in texts.items()],
    )

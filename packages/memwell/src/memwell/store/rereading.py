"""Entries that are to be read again once the multilingual model is there."""

from collections.abc import Sequence

from memwell.store import mentions, users
from memwell.store.database import Transaction, marks
from memwell.store.entries import ENTRIES, Stored, select
from memwell.store.mentions import HOLDS, StoredMention
from memwell.store.schema import DISTIL, EMBED, REREAD
from memwell.store.table import Sql
from memwell.store.users import User


def later(tx: Transaction, user: User, numbers: Sequence[int]) -> None:
    """Note that the English model stood in for the multilingual one on these entries."""
    _set(tx, user, numbers, f"todo | {REREAD}")


def never(tx: Transaction, user: User, numbers: Sequence[int]) -> None:
    """Note that these entries are English after all."""
    _set(tx, user, numbers, f"todo & ~{REREAD}")


def now(tx: Transaction, user: User, numbers: Sequence[int], *, with_vectors: bool) -> None:
    """Take the mark off. The entries keep their old vectors until the new ones are made."""
    _set(tx, user, numbers, f"(todo & ~{REREAD}) | {EMBED if with_vectors else 0}")


def judge_again(tx: Transaction, user: User, turns: Sequence[int]) -> None:
    """Have the facts of these turns found afresh, but where a person corrected or withheld any."""
    found = mentions.by_entry(tx, user.owner, turns, every=True)
    guessed = [n for n in turns if all(map(_is_guess, found[n]))]
    _set(tx, user, guessed, f"todo | {DISTIL}")
    if spans := [span._replace(kind=None, traits=None) for n in guessed for span in found[n]]:
        mentions.save(tx, user, spans)
        users.start_epoch(tx, user)


def _is_guess(span: StoredMention) -> bool:
    return span.status == HOLDS and not span.pin and span.spared_until is None


def own_waiting(tx: Transaction, owner: str, limit: int) -> list[Stored]:
    """Return some of the marked entries that the user wrote."""
    return select(
        tx, owner, "AND todo <> 0 AND todo & ? <> 0 AND role = 'user' LIMIT ?", REREAD, limit
    )


def latest_own(tx: Transaction, owner: str, limit: int) -> list[Stored]:
    """Return the last entries that the user wrote."""
    return select(
        tx, owner, "AND role = 'user' AND text IS NOT NULL ORDER BY n DESC LIMIT ?", limit
    )


def count_own(tx: Transaction, owner: str, limit: int) -> int:
    """Count, up to `limit`, the entries that the user wrote."""
    own = "SELECT 1 FROM entries WHERE owner = ? AND role = 'user' AND text IS NOT NULL LIMIT ?"
    return int(tx.execute(f"SELECT count(*) FROM ({own}) AS own", (owner, limit)).fetchone()[0])


def _set(tx: Transaction, user: User, numbers: Sequence[int], todo: str) -> None:
    if numbers:
        living = f"owner = ? AND n IN ({marks(numbers)}) AND text IS NOT NULL"
        ENTRIES.update(tx, living, (user.owner, *numbers), todo=Sql(todo))

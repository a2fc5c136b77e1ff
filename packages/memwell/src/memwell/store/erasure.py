"""Erasing a user, in steps that are small enough not to hold up other users' writes."""

from memwell.store import outdatings, packs, users
from memwell.store.database import Transaction
from memwell.store.entries import ENTRIES
from memwell.store.mentions import MENTIONS
from memwell.store.summaries import SUMMARIES
from memwell.store.users import USERS, User

_ENTRIES_A_STEP = 100


def erase_some(tx: Transaction, user: User) -> bool:
    """Delete the user's oldest entries, or at last the user, and say whether any are left."""
    last = tx.execute(
        "SELECT n FROM entries WHERE owner = ? ORDER BY n LIMIT 1 OFFSET ?",
        (user.owner, _ENTRIES_A_STEP),
    ).fetchone()
    until = last[0] if last else 2**62
    for table in (MENTIONS, ENTRIES):
        table.delete(tx, "owner = ? AND n <= ?", (user.owner, until))
    packs.drop(tx, user.owner, last=until)
    SUMMARIES.delete(tx, "owner = ?", (user.owner,))
    if last:
        users.start_epoch(tx, user)
    else:
        outdatings.delete(tx, user.owner)
        USERS.delete(tx, "owner = ?", (user.owner,))
    return last is not None

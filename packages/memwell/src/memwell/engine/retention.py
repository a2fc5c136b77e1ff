"""Deleting many entries: a conversation, what is older than a date, or what has expired."""

from collections.abc import Callable, Iterator

from integrations_common.contract.types import Scope
from memwell.edits.rewriting import bury, rewrite
from memwell.engine import deletion
from memwell.store import conversations, directory, entries, mentions, users
from memwell.store.conversations import ConversationRef
from memwell.store.database import Database, Transaction
from memwell.store.entries import Stored
from memwell.store.users import User
from memwell.store.view import View

_ENTRIES_A_STEP = 50
_USERS_A_PAGE = 200

Next = Callable[[Transaction, Stored | None], list[Stored]]
"""Returns the next few entries to delete, given the last one that was dealt with."""

Delete = Callable[[Transaction, User, Stored], bool]


def forget_conversation(db: Database, owner: str, wanted: ConversationRef) -> bool:
    """With a namespace, only that namespace's conversation goes. Without, what `history` shows."""
    with db.read() as tx:
        meant = [wanted] if wanted.namespace else conversations.visible(tx, owner, wanted)

    def next_of(conversation: ConversationRef) -> Next:
        return lambda tx, last: conversations.living(
            tx, owner, conversation, last.place + 1 if last else 0, _ENTRIES_A_STEP
        )

    return sum(_in_steps(db, owner, next_of(each), _with_rewordings) for each in meant) > 0


def _with_rewordings(tx: Transaction, user: User, entry: Stored) -> bool:
    deletion.forget_entry(tx, user, entry)
    return True


def expire(db: Database, owner: str, before: int) -> int:
    """Delete the user's entries that are dated earlier than `before`, and return their number."""

    def older(tx: Transaction, last: Stored | None) -> list[Stored]:
        return entries.older_than(tx, owner, before, last.n if last else 0, _ENTRIES_A_STEP)

    return _in_steps(db, owner, older, _all_but_pinned)


def _all_but_pinned(tx: Transaction, user: User, entry: Stored) -> bool:
    """Leave only the entry's pinned facts, one a line. Say whether anything was deleted."""
    pinned, start = [], 0
    for span in mentions.by_entry(tx, user.owner, [entry.n])[entry.n]:
        if span.pin > 0:
            pinned.append(span._replace(start=start, finish=start + len(span.text)))
            start += len(span.text) + 1
    if not pinned:
        return _whole(tx, user, entry)
    text = "\n".join(span.text for span in pinned)
    if entry.kind != "turn" and text == entry.as_said:
        return False
    rewrite(tx, user, entry, text, pinned)
    entries.change(tx, user, entry.n, kind="note" if entry.kind == "note" else "facts")
    return True


def _whole(tx: Transaction, user: User, entry: Stored) -> bool:
    bury(tx, user, entry)
    return True


def delete_expired(db: Database, owner: str) -> int:
    """Delete the notes whose `expires_at` has passed. Reads hide them until then."""

    def due(tx: Transaction, _: Stored | None) -> list[Stored]:
        user = users.find(tx, owner)
        numbers = View.of(tx, user, None).expired[:_ENTRIES_A_STEP] if user else ()
        return list(entries.by_number(tx, owner, numbers).values())

    return _in_steps(db, owner, due)


def each_user(db: Database, tenant_id: str | None) -> Iterator[Scope]:
    after = None
    while True:
        with db.read() as tx:
            page = directory.scopes(tx, tenant_id, after, _USERS_A_PAGE)
        if not page:
            return
        yield from (scope for _, scope in page)
        after = page[-1][0]


def _in_steps(db: Database, owner: str, next_: Next, delete: Delete = _whole) -> int:
    """Delete a few entries in each transaction, so that other writers are not held up."""
    with db.read() as tx:
        if not next_(tx, None):  # the usual case, which needs no lock
            return 0
    count, last = 0, None

    def step(tx: Transaction) -> bool:
        nonlocal count, last
        if not (user := users.lock(tx, owner)) or not (doomed := next_(tx, last)):
            return False
        deleted = sum(delete(tx, user, entry) for entry in doomed)
        deletion.conclude(db, tx, user)
        count, last = count + deleted, doomed[-1]
        return True

    db.in_steps(step)
    return count

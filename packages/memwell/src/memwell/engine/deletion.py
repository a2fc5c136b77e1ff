"""Forgetting a fact or a turn, with all that was derived."""

from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.types import Scope
from memwell.edits import hiding
from memwell.edits.rewriting import bury, cut
from memwell.engine import corrections
from memwell.store import entries, mentions, users
from memwell.store.database import Database, Transaction
from memwell.store.entries import Stored
from memwell.store.users import User
from memwell.store.view import View


def forget(db: Database, scope: Scope, id: str, conversation_id: str | None) -> bool:
    with db.write() as tx:
        if not (user := users.lock(tx, users.owner_of(scope))):
            return False
        # The id is looked up through the view, so that nothing in another namespace is found.
        view = View(user.owner, scope.namespace)
        if not (_forget_fact(tx, user, view, id) or _forget(tx, user, view, id, conversation_id)):
            return False
        conclude(db, tx, user)
    return True


def conclude(db: Database, tx: Transaction, user: User) -> None:
    """Tell readers, workers and the scrubber that this transaction deleted text."""
    users.text_deleted(tx, user)
    db.owe_scrub(tx)


def _forget_fact(tx: Transaction, user: User, view: View, id: str) -> bool:
    """Cut out each statement of the fact, and each sentence in which a reply repeated it."""
    if not (spans := corrections.mentions_of(view.narrow(tx), user.owner, id)):
        return False
    stated = [span for span in spans if span.status <= mentions.WITHHELD]
    echoes = list(hiding.echoes(view.narrow(tx), user.owner, stated, loosely=False))
    # A sentence that is hidden for another fact's sake is cut all the same.
    there = mentions.by_entry(tx, user.owner, list({echo.n for echo in echoes}), every=True)
    shared = [
        s
        for e in echoes
        for s in there[e.n]
        if s.status > mentions.WITHHELD and hiding.overlap(s, e)
    ]
    hiding.apply(tx, user, echoes, dropped=shared)
    for n in sorted({span.n for span in (*spans, *echoes)}):
        cut(tx, user, n, [spans[0].fact])
    return True


def _forget(tx: Transaction, user: User, view: View, id: str, conversation_id: str | None) -> bool:
    seen = view.narrow(tx)
    found = entries.by_id(seen, user.owner, id) or [
        entry
        for entry in entries.by_turn_id(seen, user.owner, id)
        if conversation_id in (None, entry.conversation_id)
    ]
    # As with a conversation's id, the caller's own namespace comes first.
    found = [entry for entry in found if entry.namespace == view.namespace] or found
    found = [entry for entry in found if entry.text]
    if len(found) > 1:
        raise InvalidInput(
            f"{len(found)} conversations have a turn with id {id!r}. Pass conversation_id too, "
            "and open the memory with that conversation's namespace if it has one."
        )
    if found:
        forget_entry(tx, user, found[0])
    return bool(found)


def forget_entry(tx: Transaction, user: User, entry: Stored) -> None:
    """Delete a turn or a note, and the new wordings of the facts that only it stated."""
    for each in (*corrections.rewordings_resting_on(tx, user.owner, entry), entry):
        bury(tx, user, each)

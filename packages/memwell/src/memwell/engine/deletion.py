"""Forgetting a fact or a turn, with all that was derived."""

from collections import defaultdict

from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.types import Scope
from memwell.recall.index.terms import keywords
from memwell.store import entries, mentions, summaries, users
from memwell.store.database import Database, Transaction
from memwell.store.entries import Stored
from memwell.store.schema import DISTIL, EMBED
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
    seen = view.narrow(tx)
    # A note that was merged into an older fact is still known by the id that `remember` gave.
    merged = entries.notes_remembered_as(seen, user.owner, id)
    doomed = defaultdict(set)
    for fact in {id} | {note.fact for note in merged if note.fact}:
        for span in mentions.of_fact(seen, user.owner, fact):
            doomed[span.n].add(span.id)
    spans = mentions.by_entry(tx, user.owner, list(doomed))
    for entry in entries.by_number(tx, user.owner, list(doomed)).values():
        cut(tx, user, entry, spans[entry.n], doomed[entry.n])
    return bool(doomed)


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
        bury(tx, user, found[0])
    return bool(found)


def bury(tx: Transaction, user: User, entry: Stored) -> None:
    """Leave a tombstone, so that a replay does not bring the entry back."""
    mentions.delete_of_entry(tx, user, entry.n)
    entries.make_tombstone(tx, user, entry.n)
    summaries.drop(tx, user, entry)


def cut(
    tx: Transaction,
    user: User,
    entry: Stored,
    spans: list[mentions.StoredMention],
    doomed: set[str],
) -> None:
    """Cut spans out of an entry, and keep its other sentences."""
    text, done, kept = "", 0, []
    for span in spans:
        text += entry.text[done : span.start]
        done = span.finish
        if span.id in doomed:
            while done < len(entry.text) and entry.text[done].isspace() and not text[-1:].strip():
                done += 1
        else:
            kept.append(span._replace(start=len(text), finish=len(text) + len(span.text)))
            text += span.text
    text += entry.text[done:]
    if not kept and not mentions.has_words(text):
        bury(tx, user, entry)
        return
    text = text[: max([len(text.rstrip()), *(span.finish for span in kept)])]
    mentions.delete_of_entry(tx, user, entry.n)
    mentions.save(tx, user, kept)
    todo = EMBED | (entry.todo if kept else entry.todo & ~DISTIL)
    fact = mentions.whole_fact(text, kept)
    entries.replace_text(tx, user, entry.n, text, keywords(text), fact, todo)
    summaries.drop(tx, user, entry)

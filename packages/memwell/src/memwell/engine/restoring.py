"""Comparing an export's entries with the copies that the store already has."""

from collections.abc import Sequence

from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.ids import fingerprint
from integrations_common.contract.types import Entry
from memwell.edits import hiding
from memwell.edits.rewriting import bury, cut
from memwell.engine.export import restored
from memwell.store import entries, mentions
from memwell.store.database import Transaction
from memwell.store.entries import Stored
from memwell.store.schema import DISTIL
from memwell.store.users import User


def stored_copy(tx: Transaction, owner: str, entry: Entry) -> Stored | None:
    """Return the stored entry with the same ids.

    Raises:
        InvalidInput: Those ids are taken by a turn that said something else.
    """
    id = entries.entry_id(owner, entry.conversation_id, entry.turn.id, entry.namespace)
    copy = next(iter(entries.by_id(tx, owner, id)), None)
    if copy and copy.fingerprint != (entry.fingerprint or fingerprint(entry.turn)):
        raise InvalidInput(
            f"Turn id {entry.turn.id!r} of conversation {entry.conversation_id!r} is already "
            "stored with other text. Restore into another user or file."
        )
    return copy


def carry_deletions(tx: Transaction, user: User, copy: Stored, entry: Entry) -> bool:
    """Delete from the stored copy what the export has forgotten, and say whether there was any.

    Both began as the same text, and forgetting only cuts. So words that either lacks are forgotten.
    If the export has only lost words, the copy is left as a tombstone for the caller to refill.
    """
    # With no mentions, it is redaction that changed the text while it was being restored.
    if _is_cut_from(copy.as_said, entry.turn.text) or (entry.turn.text and entry.mentions is None):
        return False
    if _is_cut_from(entry.turn.text, copy.as_said):
        bury(tx, user, copy)
        return True
    spans = mentions.by_entry(tx, user.owner, [copy.n], every=True)[copy.n]
    if gone := {span.fact for span in spans if span.text not in entry.turn.text}:
        cut(tx, user, copy.n, gone)
    return bool(gone)


def carry_corrections(tx: Transaction, user: User, copy: Stored, entry: Entry) -> None:
    """Give the stored copy what the export has pinned, reinstated, withheld or reworded.

    A fact that a person has corrected in this store stays as it is.
    """
    if copy.as_said != entry.turn.text:
        return
    stored = mentions.by_entry(tx, user.owner, [copy.n], every=True)[copy.n]
    known = {(span.start, span.status, span.pin, span.spared_until) for span in stored}
    carried = [
        span
        for span in (restored(copy, mention) for mention in entry.mentions or ())
        if (span.pin or span.spared_until or span.status in mentions.HIDDEN)
        and (span.start, span.status, span.pin, span.spared_until) not in known
        and not any(s.pin or s.spared_until for s in mentions.of_fact(tx, user.owner, span.fact))
    ]
    if carried:
        hiding.apply(tx, user, carried)
        entries.add_to_do(tx, user, copy.n, DISTIL)


def replaces(copy: Stored, entry: Entry) -> bool:
    """Say whether, after `carry_deletions`, the export's shorter text takes the copy's place."""
    return bool(entry.turn.text) and _is_cut_from(entry.turn.text, copy.as_said)


def _is_cut_from(short: Sequence[str], whole: Sequence[str]) -> bool:
    rest = iter(whole)
    return short == whole or all(character in rest for character in short)

"""Reading a user out whole, tombstones and supersessions included."""

from collections.abc import Iterator

from integrations_common.contract.errors import BackendUnavailable
from integrations_common.contract.types import Entry, Mention
from memwell.store import entries, mentions, users
from memwell.store.database import Database, from_micros
from memwell.store.entries import Stored
from memwell.store.schema import DISTIL
from memwell.store.view import View

_PAGE = 200


def export(db: Database, owner: str) -> Iterator[Entry]:
    """Yield a page at a time, so that no transaction stays open while the caller writes."""
    epoch, after = None, 0
    while True:
        with db.read() as tx:
            user = users.find(tx, owner)
            unexpired = View.of(tx, user, None).narrow(tx) if user else tx
            page = entries.page(unexpired, owner, after, _PAGE)
            spans = mentions.by_entry(tx, owner, [entry.n for entry in page])
        if epoch and (user is None or user.epoch != epoch):
            raise BackendUnavailable("The user was erased during the export.")
        if not user or not page:
            return
        yield from (_entry(entry, spans[entry.n]) for entry in page)
        epoch, after = user.epoch, page[-1].n


def _entry(entry: Stored, spans: list[mentions.StoredMention]) -> Entry:
    found = tuple(
        Mention(
            span.fact,
            span.start,
            span.finish,
            span.category,
            None if span.ended_at is None else from_micros(span.ended_at),
            span.ended_by,
        )
        for span in spans
    )
    known = found if found or not entry.todo & DISTIL else None
    return Entry(
        entry.kind,
        entry.conversation_id,
        entry.turn(),
        entry.fingerprint,
        known,
        namespace=entry.namespace,
        expires_at=None if entry.expires_at is None else from_micros(entry.expires_at),
    )

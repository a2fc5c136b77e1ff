"""Reading a user out whole, tombstones and supersessions included."""

from collections.abc import Iterator
from typing import Any

from integrations_common.contract.errors import BackendUnavailable
from integrations_common.contract.types import MENTION_STATUSES, Entry, Mention
from memwell.store import entries, mentions, users
from memwell.store.database import Database, from_micros, to_micros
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
            spans = mentions.by_entry(tx, owner, [entry.n for entry in page], every=True)
        if epoch and (user is None or user.epoch != epoch):
            raise BackendUnavailable("The user was erased during the export.")
        if not user or not page:
            return
        yield from (_entry(entry, spans[entry.n]) for entry in page)
        epoch, after = user.epoch, page[-1].n


def _entry(entry: Stored, spans: list[mentions.StoredMention]) -> Entry:
    found = tuple(map(_exported, spans))
    known = found if found or not entry.todo & DISTIL else None
    return Entry(
        entry.kind,
        entry.conversation_id,
        entry.turn_as_said(),
        entry.fingerprint,
        known,
        namespace=entry.namespace,
        expires_at=None if entry.expires_at is None else from_micros(entry.expires_at),
    )


def _exported(span: mentions.StoredMention) -> Mention:
    ended, spared = (
        None if at is None else from_micros(at) for at in (span.ended_at, span.spared_until)
    )
    where = (span.fact, span.start, span.finish, span.category, ended, span.ended_by)
    status: Any = MENTION_STATUSES[span.status]
    pinned = span.pin > 0 if span.pin else None
    return Mention(
        *where,
        span.kind,
        status,
        span.standing,
        bool(span.leans),
        bool(span.passing),
        pinned,
        spared,
    )


def restored(entry: Stored, mention: Mention) -> mentions.StoredMention:
    """Return an exported mention as a row of its entry."""
    span = mentions.span_of(entry, mention.start, mention.end, mention.category)
    return span._replace(
        fact=mention.fact_id or span.fact,
        ended_at=to_micros(mention.superseded_at) if mention.superseded_at else None,
        ended_by=mention.superseded_by,
        kind=mention.kind,
        status=MENTION_STATUSES.index(mention.status),
        standing=mention.standing,
        leans=int(mention.leans),
        passing=int(mention.passing),
        pin={True: 1, False: -1, None: 0}[mention.pinned],
        spared_until=to_micros(mention.spared_until) if mention.spared_until else None,
    )

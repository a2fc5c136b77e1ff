"""Facts, each of which is the set of spans that mention it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Fact
from memwell.store.conversations import ConversationRef
from memwell.store.database import Rows, Transaction, from_micros, marks
from memwell.store.entries import ENTRIES, Stored, in_chunks
from memwell.store.table import Private, Table
from memwell.store.users import USERS, User

Speaker = tuple[int, str | None, str | None]


class StoredMention(NamedTuple):
    """A row of `mentions`: `text` is `start:finish` of entry `n`. Each field is a column.

    A fact is the set of mentions that share `fact`. A mention with no `traits` is not yet settled:
    it has not been compared with the speaker's other facts.
    """

    id: str
    n: int
    start: int
    finish: int
    fact: str
    category: str | None
    relayed: int
    speaker: Private[str | None]
    at: int
    ended_at: int | None
    ended_by: str | None
    traits: Private[bytes | None]
    text: Private[str]
    namespace: Private[str | None] = None
    """That of its entry."""


MENTIONS = Table("mentions", ["owner", "id"], StoredMention, owner=str, seq=int)

_COLUMNS = ", ".join(StoredMention._fields)


def span_of(entry: Stored, start: int, finish: int, category: str | None) -> StoredMention:
    """Return a new, unsettled mention, which is so far a fact of its own."""
    text = entry.text[start:finish]
    id = seed(entry.id, start, text)
    who = (entry.relayed, entry.speaker, entry.at)
    return StoredMention(
        id, entry.n, start, finish, id, category, *who, None, None, None, text, entry.namespace
    )


def speaker_of(span: StoredMention) -> Speaker:
    """Facts merge and supersede only within one of these."""
    return span.relayed, None if span.speaker == "user" else span.speaker, span.namespace


def whole_fact(text: str, spans: Sequence[StoredMention]) -> str | None:
    """Return the fact that `text` consists of, if it says nothing else."""
    if len(spans) != 1 or has_words(text[: spans[0].start] + text[spans[0].finish :]):
        return None
    return spans[0].fact


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _select(tx: Transaction, owner: str, rest: str, *values: object) -> list[StoredMention]:
    """Return the user's mentions that `rest`, the end of a WHERE clause, picks."""
    rows = tx.execute(f"SELECT {_COLUMNS} FROM mentions WHERE owner = ? {rest}", (owner, *values))
    return list(map(StoredMention._make, rows))


def by_entry(
    tx: Transaction, owner: str, numbers: Sequence[int]
) -> defaultdict[int, list[StoredMention]]:
    found = defaultdict(list)
    for some in in_chunks(numbers):
        spans = _select(tx, owner, f"AND n IN ({marks(some)})", *some)
        for span in sorted(spans, key=lambda span: span.start):
            found[span.n].append(span)
    return found


def ended_since(tx: Transaction, owner: str, seq: int) -> list[Any]:
    """Return `(fact, ended_at, text, the update's text)` of superseded mentions, by their end."""
    return tx.execute(
        "SELECT m.fact, m.ended_at, m.text, (SELECT u.text FROM mentions AS u WHERE "
        "u.owner = m.owner AND u.fact = m.ended_by ORDER BY u.at, u.n LIMIT 1) FROM mentions AS m "
        "WHERE m.owner = ? AND m.seq > ? AND m.ended_at IS NOT NULL ORDER BY m.ended_at",
        (owner, seq),
    ).fetchall()


def save(tx: Transaction, user: User, spans: Iterable[StoredMention]) -> None:
    MENTIONS.save(tx, ({"owner": user.owner, "seq": user.seq, **span._asdict()} for span in spans))


def end(tx: Transaction, user: User, fact: str, at: int | None, by: str | None) -> None:
    """Mark a fact superseded. A mention that is not yet settled may be a return to it."""
    settled = "owner = ? AND fact = ? AND traits IS NOT NULL"
    MENTIONS.update(tx, settled, (user.owner, fact), seq=user.seq, ended_at=at, ended_by=by)


def retract(tx: Transaction, user: User, span: StoredMention) -> None:
    """Take back a mention that was no fact. Its words stay, and what it alone ended holds again."""
    MENTIONS.delete(tx, "owner = ? AND id = ?", (user.owner, span.id))
    ENTRIES.update(tx, "owner = ? AND n = ?", (user.owner, span.n), fact=None)
    if not _select(tx, user.owner, "AND fact = ? LIMIT 1", span.fact):
        ended = "owner = ? AND ended_by = ?"
        MENTIONS.update(tx, ended, (user.owner, span.fact), ended_at=None, ended_by=None)
    USERS.update(tx, "owner = ?", (user.owner,), forgot_seq=user.seq)


def facts(tx: Transaction, owner: str, ids: Sequence[str] | None = None) -> list[Fact]:
    """Return the facts with these ids, or all of them, oldest first."""
    if ids is None:
        rows = _joined(tx, owner, "")
    else:
        some_rows = (_joined(tx, owner, f"AND m.fact IN ({marks(s)})", *s) for s in in_chunks(ids))
        rows = [row for found in some_rows for row in found]
    mentions: defaultdict[str, list[Any]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row[:3]):
        mentions[row[3]].append(row)
    return [_fact(rows) for rows in mentions.values()]


def _joined(tx: Transaction, owner: str, rest: str, *values: object) -> list[Any]:
    return tx.execute(
        "SELECT m.at, m.n, m.start, m.fact, m.text, m.category, m.relayed, m.speaker, m.ended_at, "
        "m.ended_by, e.conversation_id, e.turn_id, e.metadata, e.namespace, e.expires_at "
        "FROM mentions AS m "
        f"JOIN entries AS e ON e.owner = m.owner AND e.n = m.n WHERE m.owner = ? {rest}",
        (owner, *values),
    ).fetchall()


def _fact(rows: list[Any]) -> Fact:
    at, _, _, id, text, category, relayed, speaker, ended, by, conversation, turn = rows[0][:12]
    metadata, namespace, _ = rows[0][12:]
    expiries = [row[-1] for row in rows]  # the fact lasts as long as any of its mentions
    return Fact(
        id=id,
        text=text,
        at=from_micros(at),
        turn_id=None if conversation is None else turn,
        conversation_id=conversation,
        speaker=speaker,
        source="agent" if relayed else "user",
        category=category,
        metadata=json.loads(metadata or "{}"),
        mentions=len(rows),
        superseded_at=None if ended is None else from_micros(ended),
        superseded_by=by,
        namespace=namespace,
        expires_at=None if None in expiries else from_micros(max(expiries)),
    )


def of_fact(tx: Transaction, owner: str, fact: str, limit: int = 2**62) -> list[StoredMention]:
    """Return a fact's mentions, oldest first."""
    return _select(tx, owner, "AND fact = ? ORDER BY at, n LIMIT ?", fact, limit)


def ended_after(tx: Transaction, owner: str, fact: str, at: int) -> StoredMention | None:
    """Return a mention of the fact if the fact ended at `at` or later."""
    return next(iter(_select(tx, owner, "AND fact = ? AND ended_at >= ? LIMIT 1", fact, at)), None)


def in_order(tx: Transaction, owner: str) -> list[StoredMention]:
    return _select(tx, owner, "ORDER BY n, start")


def settled_between(tx: Transaction, owner: str, after: int, until: int) -> list[StoredMention]:
    """Return the settled mentions that changed between two of the user's sequence numbers."""
    return _select(tx, owner, "AND seq > ? AND seq <= ? AND traits IS NOT NULL", after, until)


def latest_holding(tx: Transaction, owner: str, limit: int) -> list[StoredMention]:
    rest = "AND ended_at IS NULL AND traits IS NOT NULL ORDER BY seq DESC LIMIT ?"
    return _select(tx, owner, rest, limit)


def latest_of_category(
    tx: Transaction, owner: str, category: str, longest: int, limit: int
) -> list[str]:
    """Return the fact ids of the user's own latest mentions that hold, with repeats."""
    rows = tx.execute(
        "SELECT fact FROM mentions WHERE owner = ? AND category = ? AND ended_at IS NULL "
        "AND relayed = 0 AND length(text) <= ? ORDER BY at DESC, n DESC, start LIMIT ?",
        (owner, category, longest, limit),
    )
    return [id for (id,) in rows]


def in_conversation(tx: Transaction, owner: str, conversation: ConversationRef) -> Rows:
    return tx.execute(
        "SELECT e.place, m.start, m.finish, m.fact, m.text, m.at, m.speaker, m.relayed, "
        "m.ended_at, m.category FROM entries AS e CROSS JOIN mentions AS m "
        "WHERE e.owner = ? AND e.conversation = ? AND e.space = ? "
        "AND m.owner = e.owner AND m.n = e.n ORDER BY e.place",
        (owner, *conversation.keys(owner)),
    )


def delete_of_entry(tx: Transaction, user: User, n: int) -> None:
    MENTIONS.delete(tx, "owner = ? AND n = ?", (user.owner, n))

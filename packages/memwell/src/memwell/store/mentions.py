"""Facts, each of which is the set of spans that mention it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Fact, Status, source_of
from memwell.store import entries
from memwell.store.conversations import ConversationRef
from memwell.store.database import Rows, Transaction, from_micros, marks, to_micros
from memwell.store.entries import Stored, in_chunks
from memwell.store.schema import DISTIL
from memwell.store.table import Private, Table
from memwell.store.users import User

Speaker = tuple[int, str | None, str | None]

# A mention's `status`. The first three state a fact, which is listed under that status.
HOLDS = 0  # unless `ended_at` is set
DEMOTED = 1  # it was once taken for a fact; its words are still recalled with their turn
WITHHELD = 2  # it was taken back
ECHO = 3  # other words that are hidden together with a withheld fact
REWORDED = 4  # a wording that `update` replaced, or an echo of it
MARK = 5  # no fact: the words are in a role play, or announce something, as `kind` says
HIDDEN = (WITHHELD, ECHO, REWORDED)

MAY_STAND = "standing >= 50 OR pin <> 0"
"""The condition of the index from which the persona is chosen."""
FOR_EVER = to_micros(datetime(9999, 1, 1, tzinfo=UTC))
FINAL = 0
"""As `withheld_by`: a person chose it, or it is confirmed, so the LLM may not reveal the words."""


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
    kind: str | None = None
    """One of `facts.kinds`, or None until the tagger has read it."""
    status: int = HOLDS
    standing: int = 0
    """The chance, in percent, that it belongs in the persona."""
    leans: int = 0
    """It cannot be understood without the words before it."""
    passing: int = 0
    pin: int = 0
    """1 if a person pinned it, and -1 if they unpinned it."""
    spared_until: int | None = None
    """After a correction, nothing that was said up to this time may end it."""
    withheld_by: int | None = None
    """The number of the entry whose request withheld it, or `FINAL`."""


class Standing(NamedTuple):
    """A fact that may go into the persona."""

    id: str
    kind: str | None
    chance: int
    pin: int
    first_at: int
    last_at: int
    n: int
    start: int


MENTIONS = Table("mentions", ["owner", "id"], StoredMention, owner=str, seq=int)

_ENOUGH_BEFORE, _MOST_BEFORE = 20, 110
_COLUMNS = ", ".join(StoredMention._fields)


def span_of(entry: Stored, start: int, finish: int, category: str | None = None) -> StoredMention:
    """Return a new, unsettled mention, which is so far a fact of its own."""
    text = entry.as_said[start:finish]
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
    spans = [span for span in spans if span.status == HOLDS]
    if len(spans) != 1 or has_words(text[: spans[0].start] + text[spans[0].finish :]):
        return None
    return spans[0].fact


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _select(tx: Transaction, owner: str, rest: str, *values: object) -> list[StoredMention]:
    """Return the user's mentions that `rest`, the end of a WHERE clause, picks."""
    rows = tx.execute(f"SELECT {_COLUMNS} FROM mentions WHERE owner = ? {rest}", (owner, *values))
    return list(map(StoredMention._make, rows))


def _status(every: bool) -> str:
    return "" if every else f"AND status = {HOLDS}"


def by_entry(
    tx: Transaction, owner: str, numbers: Sequence[int], *, every: bool = False
) -> defaultdict[int, list[StoredMention]]:
    """Return the mentions of facts that hold or ended or, with `every`, those of any status."""
    found = defaultdict(list)
    for some in in_chunks(numbers):
        spans = _select(tx, owner, f"AND n IN ({marks(some)}) {_status(every)}", *some)
        for span in sorted(spans, key=lambda span: span.start):
            found[span.n].append(span)
    return found


def ended_since(tx: Transaction, owner: str, seq: int) -> list[Any]:
    """Return `(fact, ended_at, text, the update's text)` of superseded mentions, by their end."""
    return tx.execute(
        "SELECT m.fact, m.ended_at, m.text, (SELECT u.text FROM mentions AS u WHERE "
        "u.owner = m.owner AND u.fact = m.ended_by AND u.status = 0 ORDER BY u.at, u.n LIMIT 1) "
        "FROM mentions AS m WHERE m.status = 0 AND "
        " m.owner = ? AND m.seq > ? AND m.ended_at IS NOT NULL ORDER BY m.ended_at",
        (owner, seq),
    ).fetchall()


def save(tx: Transaction, user: User, spans: Iterable[StoredMention]) -> None:
    MENTIONS.save(tx, ({"owner": user.owner, "seq": user.seq, **span._asdict()} for span in spans))


def end(tx: Transaction, user: User, fact: str, at: int | None, by: str | None) -> None:
    """Mark a fact superseded. A mention that is not yet settled may be a return to it."""
    settled = "owner = ? AND fact = ? AND traits IS NOT NULL"
    MENTIONS.update(tx, settled, (user.owner, fact), seq=user.seq, ended_at=at, ended_by=by)


def settle_again(tx: Transaction, user: User, spans: Iterable[StoredMention]) -> None:
    """Make these mentions hold, and have the worker compare them with the other facts again."""
    for span in spans:
        changes = {"seq": user.seq, "ended_at": None, "ended_by": None, "traits": None}
        MENTIONS.update(tx, "owner = ? AND id = ?", (user.owner, span.id), **changes)
        entries.add_to_do(tx, user, span.n, DISTIL)


def ended_by(tx: Transaction, owner: str, fact: str) -> list[StoredMention]:
    return _select(tx, owner, "AND ended_by = ?", fact)


def endings(tx: Transaction, owner: str) -> dict[str, str]:
    """Return the id of each fact that was replaced, with that of its replacement."""
    rows = tx.execute(
        "SELECT fact, ended_by FROM mentions WHERE owner = ? AND ended_by IS NOT NULL "
        f"AND status = {HOLDS}",
        (owner,),
    )
    return dict(rows.fetchall())


def withheld_by(tx: Transaction, owner: str, n: int) -> list[StoredMention]:
    return _select(tx, owner, f"AND status = {WITHHELD} AND withheld_by = ?", n)


def lift_endings_by(tx: Transaction, user: User, facts: Iterable[str]) -> None:
    """An ending rests on the statement that made it. Lift those of facts that no longer hold."""
    for fact in set(facts):
        ended = ended_by(tx, user.owner, fact)
        if ended and not of_fact(tx, user.owner, fact, limit=1):
            settle_again(tx, user, ended)


def facts(
    tx: Transaction, owner: str, ids: Sequence[str] | None = None, *, withheld: bool = False
) -> list[Fact]:
    """Return the facts with these ids, or all of them, oldest first.

    With `withheld`, the withheld and the demoted facts are among them.
    """
    wanted = (
        f"AND m.status IN {(HOLDS, REWORDED, DEMOTED, WITHHELD) if withheld else (HOLDS, REWORDED)}"
    )
    if ids is None:
        rows = _joined(tx, owner, wanted)
    else:
        some_rows = (
            _joined(tx, owner, f"{wanted} AND m.fact IN ({marks(s)})", *s) for s in in_chunks(ids)
        )
        rows = [row for found in some_rows for row in found]
    by_fact: defaultdict[str, list[_Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row[:3]):
        by_fact[row.fact].append(row)
    return [fact for rows in by_fact.values() if (fact := _fact(tx, owner, rows))]


class _Row(NamedTuple):
    """A mention, and in the last four fields its entry."""

    at: int
    n: int
    start: int
    fact: str
    text: str
    category: str | None
    relayed: int
    speaker: str | None
    ended_at: int | None
    ended_by: str | None
    namespace: str | None
    status: int
    leans: int
    pin: int
    conversation_id: str | None
    turn_id: str
    metadata: str | None
    expires_at: int | None


def _joined(tx: Transaction, owner: str, rest: str, *values: object) -> list[_Row]:
    columns = [f"m.{name}" for name in _Row._fields[:-4]] + [
        f"e.{name}" for name in _Row._fields[-4:]
    ]
    rows = tx.execute(
        f"SELECT {', '.join(columns)} FROM mentions AS m "
        f"JOIN entries AS e ON e.owner = m.owner AND e.n = m.n WHERE m.owner = ? {rest}",
        (owner, *values),
    )
    return list(map(_Row._make, rows))


def _fact(tx: Transaction, owner: str, rows: list[_Row]) -> Fact | None:
    """A reworded fact has its new words, and the date and the turn of the old ones."""
    status = min(row.status for row in rows)
    if status == REWORDED:
        return None
    stated = [row for row in rows if row.status == status]
    now = stated[0]
    expiries = [row.expires_at for row in stated]  # the fact lasts as long as any of its mentions
    first = next(row for row in rows if row.status in (status, REWORDED))
    statuses: tuple[Status, ...] = (
        "holds" if now.ended_at is None else "ended",
        "demoted",
        "withheld",
    )
    return Fact(
        id=now.fact,
        text=now.text,
        at=from_micros(first.at),
        turn_id=None if first.conversation_id is None else first.turn_id,
        conversation_id=first.conversation_id,
        speaker=now.speaker,
        source=source_of(now.relayed, now.speaker),
        category=now.category,
        metadata=json.loads(first.metadata or "{}"),
        mentions=len(stated),
        superseded_at=None if now.ended_at is None else from_micros(now.ended_at),
        superseded_by=now.ended_by,
        refers_to=_words_before(tx, owner, now) if now.leans else None,
        namespace=now.namespace,
        expires_at=None if None in expiries else from_micros(max(filter(None, expiries))),
        status=statuses[status],
        pinned=any(row.pin > 0 for row in stated),
    )


def _words_before(tx: Transaction, owner: str, row: _Row) -> str | None:
    """Return the last words said before a mention, going back over turns that are short."""
    entry = entries.by_number(tx, owner, [row.n])[row.n]
    words = entry.text[: row.start].split()
    if len(" ".join(words)) < _ENOUGH_BEFORE:
        for turn in dict.fromkeys(filter(None, entries.before(tx, owner, entry))):
            if len(" ".join(words)) < _ENOUGH_BEFORE:
                words = turn.text[-_MOST_BEFORE:].split() + words
    joined = " ".join(words)
    return (
        f"…{joined[-_MOST_BEFORE:].partition(' ')[2] or joined[-_MOST_BEFORE:]}"
        if len(joined) >= _MOST_BEFORE
        else joined or None
    )


def of_fact(
    tx: Transaction, owner: str, fact: str, limit: int = 2**62, *, every: bool = False
) -> list[StoredMention]:
    """Return a fact's mentions, oldest first."""
    return _select(tx, owner, f"AND fact = ? {_status(every)} ORDER BY at, n LIMIT ?", fact, limit)


def ended_after(tx: Transaction, owner: str, fact: str, at: int) -> StoredMention | None:
    """Return a mention of the fact if the fact ended at `at` or later."""
    return next(iter(_select(tx, owner, "AND fact = ? AND ended_at >= ? LIMIT 1", fact, at)), None)


def outline(tx: Transaction, owner: str) -> set[tuple[int, str, int | None]]:
    """Return `(n, fact, ended_at)` for every mention. It reads no text, so it is quick."""
    query = f"SELECT n, fact, ended_at FROM {MENTIONS.rows(tx)} WHERE owner = ?"
    return set(tx.execute(query, (owner,)))


def in_order(tx: Transaction, owner: str) -> list[StoredMention]:
    return _select(tx, owner, f"AND status = {HOLDS} ORDER BY n, start")


def settled_between(tx: Transaction, owner: str, after: int, until: int) -> list[StoredMention]:
    """Return the settled mentions that changed between two of the user's sequence numbers."""
    rest = f"AND seq > ? AND seq <= ? AND traits IS NOT NULL AND status = {HOLDS}"
    return _select(tx, owner, rest, after, until)


def traits_since(tx: Transaction, owner: str, seq: int) -> list[Any]:
    """Return `(id, n, traits)` of the settled mentions that changed after `seq`."""
    return tx.execute(
        "SELECT id, n, traits FROM mentions "
        f"WHERE owner = ? AND seq > ? AND traits IS NOT NULL AND status = {HOLDS}",
        (owner, seq),
    ).fetchall()


def latest_holding(tx: Transaction, owner: str, limit: int) -> list[StoredMention]:
    rest = "AND status = 0 AND ended_at IS NULL AND traits IS NOT NULL ORDER BY seq DESC LIMIT ?"
    return _select(tx, owner, rest, limit)


def latest_withheld(tx: Transaction, owner: str, limit: int) -> list[StoredMention]:
    return _select(tx, owner, f"AND status = {WITHHELD} ORDER BY at DESC LIMIT ?", limit)


def standing(tx: Transaction, owner: str, least: int, longest: int) -> list[Standing]:
    """Return the pinned facts, and the user's own that hold with a `standing` of `least`."""
    rows = tx.execute(
        "SELECT fact, min(kind), max(standing), max(pin), min(at), max(at), min(n), min(start) "
        f"FROM mentions WHERE owner = ? AND ({MAY_STAND}) AND status = {HOLDS} "
        "AND ended_at IS NULL AND (pin <> 0 OR (relayed = 0 AND length(text) <= ?)) GROUP BY fact "
        "HAVING max(pin) > 0 OR (min(pin) = 0 AND max(standing) >= ?)",
        (owner, longest, least),
    )
    return list(map(Standing._make, rows))


def in_conversation(tx: Transaction, owner: str, conversation: ConversationRef) -> Rows:
    return tx.execute(
        "SELECT e.place, m.start, m.finish, m.fact, m.text, m.at, m.speaker, m.relayed, "
        "m.ended_at, m.category FROM entries AS e CROSS JOIN mentions AS m "
        "WHERE e.owner = ? AND e.conversation = ? AND e.space = ? "
        "AND m.owner = e.owner AND m.n = e.n AND m.status = 0 ORDER BY e.place",
        (owner, *conversation.keys(owner)),
    )


def delete_of_entry(tx: Transaction, user: User, n: int) -> list[str]:
    """Delete an entry's mentions, and return the ids of their facts."""
    stated = [span.fact for span in by_entry(tx, user.owner, [n])[n]]
    MENTIONS.delete(tx, "owner = ? AND n = ?", (user.owner, n))
    return stated

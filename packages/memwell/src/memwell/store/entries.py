"""Turns and notes: adding them, and reading them back."""

import functools
import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Entry, Role, Turn
from memwell.store import packs
from memwell.store.database import Rows, Transaction, from_micros, marks, to_micros
from memwell.store.schema import EMBED
from memwell.store.table import Private, PrivateLater, Sql, Table, is_sqlite
from memwell.store.users import USERS, User


class Stored(NamedTuple):
    """A row of `entries`: a turn, a note, or the facts kept from a turn. Each field is a column.

    An entry with no text is a tombstone: it was forgotten, and stays to keep a replay from
    bringing it back. Times are microseconds since 1970, in UTC.
    """

    n: int
    """Its number among the user's entries, in order of arrival."""
    id: str
    todo: int
    kind: Literal["turn", "note", "facts"]
    conversation_id: Private[str | None]
    place: int
    """Its position in the conversation, from 0."""
    turn_id: Private[str]
    role: Role
    speaker: Private[str | None]
    relayed: int
    at: int
    fingerprint: Private[str]
    fact: str | None
    """Set when the whole text is one fact."""
    metadata: Private[str | None]
    text: Private[str]
    """What reads may show: words that are withheld or reworded are replaced by spaces."""
    namespace: Private[str | None] = None
    expires_at: int | None = None
    said: Private[str | None] = None
    """The whole text, if some of it is hidden."""

    @property
    def as_said(self) -> str:
        return self.said or self.text

    def turn_as_said(self) -> Turn:
        """Only `history` and `export` may give this."""
        return self._replace(text=self.as_said).turn()

    def turn(self) -> Turn:
        metadata = json.loads(self.metadata) if self.metadata else None
        at = from_micros(self.at)
        return Turn(
            self.role, self.text, self.turn_id, self.speaker, at, metadata, bool(self.relayed)
        )


class _Derived(NamedTuple):
    """The columns of `entries` that only lookups and the index need."""

    owner: str
    seq: int
    """The user's `seq` at the entry's last change."""
    conversation: str | None
    """The `conversation_key`."""
    keywords: Private[bytes | None]
    vectors: PrivateLater[bytes | None]
    space: str = ""
    """The `space_key`."""


ENTRIES = Table("entries", ["owner", "n"], Stored, _Derived)

_COLUMNS = ", ".join("coalesce(text, '')" if name == "text" else name for name in Stored._fields)
_SELECT = f"SELECT {_COLUMNS} FROM entries WHERE owner = ?"
_ONE = "owner = ? AND n = ?"
_VALUES_A_QUERY = 500
_LOOK_BACK = 50
_KEPT = ("conversation_id", "turn_id", "fingerprint", "namespace")
"""The only private columns that a tombstone keeps."""


def entry_id(
    owner: str, conversation_id: str | None, turn_id: str | None, namespace: str | None
) -> str:
    return seed(owner, conversation_id, turn_id, *([namespace] if namespace else []))


def space_key(namespace: str | None) -> str:
    """Return the hash by which a namespace is looked up, since its name is private."""
    return seed("namespace", namespace) if namespace else ""


@functools.lru_cache(maxsize=1024)
def conversation_key(owner: str, conversation_id: str | None) -> str | None:
    """Return the hash by which a conversation is looked up, since its id is private."""
    return None if conversation_id is None else seed(owner, conversation_id)


def select(tx: Transaction, owner: str, rest: str, *values: object) -> list[Stored]:
    """Return the user's entries that `rest`, the end of a WHERE clause, picks."""
    return list(map(Stored._make, tx.execute(f"{_SELECT} {rest}", (owner, *values))))


def in_chunks(values: Sequence[Any]) -> list[Sequence[Any]]:
    return [values[at : at + _VALUES_A_QUERY] for at in range(0, len(values), _VALUES_A_QUERY)]


def by_number(tx: Transaction, owner: str, numbers: Sequence[int]) -> dict[int, Stored]:
    return {
        entry.n: entry
        for some in in_chunks(numbers)
        for entry in select(tx, owner, f"AND n IN ({marks(some)})", *some)
    }


def older_than(tx: Transaction, owner: str, at: int, after: int, limit: int) -> list[Stored]:
    """Return entries numbered above `after` that are dated before `at` and are no tombstones."""
    rest = "AND n > ? AND at < ? AND text IS NOT NULL ORDER BY n LIMIT ?"
    return select(tx, owner, rest, after, at, limit)


def changed_after(tx: Transaction, owner: str, seq: int) -> list[Stored]:
    return select(tx, owner, "AND seq > ?", seq)


def column_after(tx: Transaction, owner: str, column: str, n: int) -> list[Any]:
    """Return one column of the entries numbered above `n`, in order. Tombstones count."""
    query = f"SELECT {column} FROM entries WHERE owner = ? AND n > ? ORDER BY n"
    return [value for (value,) in tx.execute(query, (owner, n))]


def for_index(tx: Transaction, owner: str, stretch: packs.Stretch, *, vectors: bool) -> list[Any]:
    """Return the index's rows in order. Without `vectors`, those of another model are left out."""
    query = f"{_index_rows(vectors)} AND n > ? AND n <= ? ORDER BY n"
    return tx.execute(query, (owner, *stretch)).fetchall()


def changed_since(tx: Transaction, owner: str, seq: int, *, vectors: bool) -> list[Any]:
    """Like `for_index`, for the entries that were written after `seq`, in any order."""
    return tx.execute(f"{_index_rows(vectors)} AND seq > ?", (owner, seq)).fetchall()


def _index_rows(vectors: bool) -> str:
    return (
        "SELECT n, conversation || space, role, speaker, at, fact, keywords, "
        f"{'vectors' if vectors else 'NULL'} FROM entries WHERE owner = ?"
    )


def insert(
    tx: Transaction, user: User, n: int, place: int, entry: Entry, keywords: bytes, todo: int
) -> Stored:
    turn = entry.turn
    assert turn.id is not None and turn.at is not None and entry.fingerprint is not None
    stored = Stored(
        n,
        entry_id(user.owner, entry.conversation_id, turn.id, entry.namespace),
        todo if turn.text else 0,
        entry.kind,
        entry.conversation_id,
        place,
        turn.id,
        turn.role,
        turn.speaker,
        int(turn.relayed),
        to_micros(turn.at),
        entry.fingerprint,
        None,
        json.dumps(turn.metadata, ensure_ascii=False) if turn.metadata and turn.text else None,
        turn.text,
        entry.namespace,
        to_micros(entry.expires_at) if entry.expires_at and turn.text else None,
    )
    row = stored._asdict()
    row.update(
        text=turn.text or None,
        owner=user.owner,
        seq=user.seq,
        conversation=conversation_key(user.owner, entry.conversation_id),
        space=space_key(entry.namespace),
        keywords=keywords if turn.text else None,
    )
    ENTRIES.insert(tx, row)
    if stored.expires_at is not None:
        USERS.update(tx, "owner = ?", (user.owner,), expiring=1)
    return stored


def _waiting(tx: Transaction) -> str:
    """Name the entries that wait for work. Left to itself, SQLite walks past all finished ones."""
    return f"{ENTRIES.rows(tx)}{' INDEXED BY entries_to_do' * is_sqlite(tx)} WHERE todo <> 0"


def to_do(tx: Transaction, owner: str, bits: int, limit: int) -> list[Stored]:
    query = f"SELECT n FROM {_waiting(tx)} AND owner = ? AND todo & ? <> 0 ORDER BY n LIMIT ?"
    rows = tx.execute(query, (owner, bits, limit))
    return sorted(by_number(tx, owner, [n for (n,) in rows]).values())


def count_to_do(tx: Transaction, owner: str, bits: int, until: int, limit: int = 1) -> int:
    """Count, up to `limit`, the entries numbered at most `until` that wait for any of `bits`."""
    some = f"SELECT 1 FROM {_waiting(tx)} AND owner = ? AND todo & ? <> 0 AND n <= ? LIMIT ?"
    query = f"SELECT count(*) FROM ({some}) AS waiting"
    return int(tx.execute(query, (owner, bits, until, limit)).fetchone()[0])


def finish(tx: Transaction, user: User, n: int, bit: int, **columns: object) -> bool:
    """Clear a bit of `todo` and set `columns`. False if someone else already did that work."""
    waiting, todo = f"{_ONE} AND todo & ? <> 0", Sql(f"todo - {bit}")
    if columns:
        packs.drop(tx, user.owner, n, n)
    return bool(
        ENTRIES.update(tx, waiting, (user.owner, n, bit), seq=user.seq, todo=todo, **columns)
    )


def change_model(tx: Transaction, user: User, model: str) -> None:
    """Drop the user's vectors, which must never be compared with those of `model`."""
    USERS.update(tx, "owner = ?", (user.owner,), model=model)
    packs.drop(tx, user.owner)
    living, todo = "owner = ? AND text IS NOT NULL", Sql(f"todo | {EMBED}")
    ENTRIES.update(tx, living, (user.owner,), seq=user.seq, todo=todo, vectors=None)


def by_id(tx: Transaction, owner: str, id: str) -> list[Stored]:
    return select(tx, owner, "AND id = ?", id)


def by_turn_id(tx: Transaction, owner: str, turn_id: str) -> list[Stored]:
    return select(tx, owner, "AND turn_id = ?", turn_id)


def notes_remembered_as(tx: Transaction, owner: str, fact: str) -> list[Stored]:
    """Return the notes for which `remember` gave this fact id."""
    return select(tx, owner, "AND conversation IS NULL AND fingerprint = ?", fact)


def page(tx: Transaction, owner: str, after: int, limit: int) -> list[Stored]:
    return select(tx, owner, "AND n > ? ORDER BY n LIMIT ?", after, limit)


def openings(tx: Transaction, owner: str, characters: int) -> Rows:
    """Give each entry's place, vectors and first characters, oldest first."""
    return tx.execute(
        "SELECT n, id, kind, conversation_id, turn_id, role, at, vectors, substr(text, 1, ?), "
        "namespace FROM entries WHERE owner = ? AND text IS NOT NULL ORDER BY n",
        (characters, owner),
    )


def change(tx: Transaction, user: User, n: int, **columns: object) -> None:
    """Set columns of an entry, so that every process's index reads it again."""
    packs.drop(tx, user.owner, n, n)
    ENTRIES.update(tx, _ONE, (user.owner, n), seq=user.seq, **columns)


def add_to_do(tx: Transaction, user: User, n: int, bits: int) -> None:
    ENTRIES.update(tx, _ONE, (user.owner, n), todo=Sql(f"todo | {bits}"))


def remove(tx: Transaction, user: User, n: int) -> None:
    """Make room for another entry with the same number. An index would not notice a mere gap."""
    packs.drop(tx, user.owner, n, n)
    ENTRIES.delete(tx, _ONE, (user.owner, n))


def make_tombstone(tx: Transaction, user: User, n: int) -> None:
    gone = {each.name: None for each in ENTRIES.columns if each.side and each.name not in _KEPT}
    change(tx, user, n, todo=0, fact=None, expires_at=None, **gone)


def owners_with_expired(tx: Transaction, now: int) -> list[str]:
    query = "SELECT DISTINCT owner FROM entries WHERE expires_at IS NOT NULL AND expires_at <= ?"
    return [owner for (owner,) in tx.execute(query, (now,))]


_SAME_CONVERSATION = (
    "AND (conversation, space) = "
    "(SELECT conversation, space FROM entries WHERE owner = ? AND n = ?)"
)


def before(tx: Transaction, owner: str, entry: Stored) -> tuple[Stored | None, Stored | None]:
    """Return the turn before an entry, and the last user turn: its own speaker's, if it is one."""
    if entry.conversation_id is None or not entry.place:
        return None, None
    earlier = f"{_SAME_CONVERSATION} AND place < ? AND place >= ? AND text IS NOT NULL"
    values = (owner, entry.n, entry.place, entry.place - _LOOK_BACK)
    last = select(tx, owner, f"{earlier} ORDER BY place DESC LIMIT 2", *values)

    def is_own(turn: Stored) -> bool:
        same = (turn.speaker, turn.relayed) == (entry.speaker, entry.relayed)
        return turn.role == "user" and (same or entry.role != "user")

    own = list(filter(is_own, last))
    if not own and len(last) == 2:
        users = select(
            tx, owner, f"{earlier} AND role = 'user' ORDER BY place DESC LIMIT 4", *values
        )
        own = list(filter(is_own, users))
    return next(iter(last), None), next(iter(own), None)


def replies(tx: Transaction, owner: str, n: int) -> list[Stored]:
    """Return the turns that follow entry `n` in its conversation, up to the next user turn."""
    after = "AND place > (SELECT place FROM entries WHERE owner = ? AND n = ?) AND text IS NOT NULL"
    rest = f"{_SAME_CONVERSATION} {after} ORDER BY place LIMIT ?"
    following = select(tx, owner, rest, owner, n, owner, n, _LOOK_BACK)
    return list(takewhile(_is_reply, following))


def _is_reply(turn: Stored) -> bool:
    return turn.role != "user"


def containing(
    tx: Transaction, owner: str, clues: Sequence[str], *, by_user: bool, since: int = -(2**62)
) -> list[Stored]:
    """Return the user's turns, or the replies, whose text in lower case holds one of `clues`."""
    if not clues:
        return []
    role = "role = 'user'" if by_user else "role <> 'user'"
    query = (
        "SELECT n, coalesce(said, text) FROM entries "
        f"WHERE owner = ? AND {role} AND at >= ? AND text IS NOT NULL"
    )
    # Not in SQL, since SQLite's `lower` knows only ASCII.
    lowered = ((n, text.lower()) for n, text in tx.execute(query, (owner, since)))
    found = [n for n, text in lowered if any(clue in text for clue in clues)]
    return sorted(by_number(tx, owner, found).values())

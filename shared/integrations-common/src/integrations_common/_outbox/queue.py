"""The durable queue of writes that a backend has not taken yet. It holds no credential."""

import json
import sqlite3
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

from integrations_common._runtime.singletons import shared
from integrations_common._runtime.sqlite import SqliteFile
from integrations_common.contract.ids import new_turns, seed
from integrations_common.contract.types import Batch, Scope, Turn

LEASE_SECONDS = 4.0

_APPLICATION_ID = 0x6D776F62
_MIGRATIONS = (
    (
        """CREATE TABLE queue (
            id INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT NOT NULL, scope TEXT NOT NULL,
            service TEXT NOT NULL, turns INTEGER NOT NULL, queued_at REAL NOT NULL,
            facts_only INTEGER NOT NULL, refusal TEXT, batch TEXT)""",
        "CREATE INDEX queue_order ON queue (destination, scope, facts_only, id)",
        """CREATE TABLE leases (
            destination TEXT NOT NULL, scope TEXT NOT NULL, holder TEXT NOT NULL,
            until REAL NOT NULL, PRIMARY KEY (destination, scope))""",
        # For services that cannot tell a replay: hashes of the turns that were ever queued.
        """CREATE TABLE ledger (
            id INTEGER PRIMARY KEY, owner TEXT NOT NULL, conversation TEXT NOT NULL,
            turn TEXT NOT NULL, fingerprint TEXT NOT NULL, UNIQUE (owner, conversation, turn))""",
        "CREATE INDEX ledger_order ON ledger (owner, conversation, id)",
    ),
)
_MINE = "destination = ? AND scope = ?"


@dataclass(frozen=True, slots=True)
class Backlog:
    """One user's turns for one destination: waiting, or set aside with the `refusal`."""

    destination: str
    service: str
    scope: Scope
    turns: int
    oldest: float
    refusal: str | None


def open_file(path: Path) -> SqliteFile:
    file = shared(("outbox", path), lambda: SqliteFile(path, _APPLICATION_ID, _MIGRATIONS))
    file.verify()
    return file


def backlogs(path: Path) -> list[Backlog]:
    """List all that is in the outbox at `path`, whatever its destination."""
    if not path.exists():
        return []
    with open_file(path).read() as db:
        rows = db.execute(
            "SELECT destination, max(service), scope, sum(turns), min(queued_at), refusal "
            "FROM queue GROUP BY destination, scope, refusal ORDER BY min(id)"
        )
        return [Backlog(d, name, Scope.from_key(key), *rest) for d, name, key, *rest in rows]


class Outbox:
    """One destination's part of the file."""

    def __init__(self, path: Path, destination: str, service: str) -> None:
        self.file = open_file(path)
        self._destination = destination
        self._service = service

    def put(self, scope: Scope, batch: Batch, *, deduplicate: bool) -> int:
        """Queue a batch, and return the number of turns queued."""
        with self.file.write() as db:
            batches = [batch]
            if deduplicate:
                ledger = self._ledger(db, scope, batch.conversation_id)
                fresh = new_turns(batch, ledger)
                ledger.add(fresh)
                batches = [replace(batch, turns=(turn,)) for turn, _ in fresh]
            whose = (*self._key(scope), self._service)
            db.executemany(
                "INSERT INTO queue VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?)",
                [
                    (*whose, len(each.turns), time.time(), each.facts_only, _dump(each))
                    for each in batches
                ],
            )
        return sum(len(each.turns) for each in batches)

    def waiting(self) -> list[Scope]:
        with self.file.read() as db:
            rows = db.execute(
                "SELECT DISTINCT scope FROM queue WHERE destination = ? AND refusal IS NULL",
                (self._destination,),
            )
            return [Scope.from_key(key) for (key,) in rows]

    def newest(self, scope: Scope, until: int = 2**62) -> int:
        """Return the id of the user's last waiting entry up to `until`, or 0."""
        with self.file.read() as db:
            query = f"SELECT max(id) FROM queue WHERE {_MINE} AND refusal IS NULL AND id <= ?"
            return db.execute(query, (*self._key(scope), until)).fetchone()[0] or 0

    def oldest(self, scope: Scope) -> tuple[int, Batch] | None:
        """Return the next entry. Those that wait for the model must not hold up whole turns."""
        with self.file.read() as db:
            query = f"SELECT id, batch FROM queue WHERE {_MINE} AND refusal IS NULL"
            row = db.execute(
                f"{query} ORDER BY facts_only, id LIMIT 1", self._key(scope)
            ).fetchone()
        return (row[0], _load(row[1])) if row else None

    def has_whole_turns(self, scope: Scope) -> bool:
        entry = self.oldest(scope)
        return entry is not None and not entry[1].facts_only

    def narrow(self, entry: int, batch: Batch) -> Batch:
        """Leave only these turns in an entry."""
        with self.file.write() as db:
            _narrow(db, entry, batch)
        return batch

    def holding(self, scope: Scope, id: str) -> list[Batch]:
        """Return, oldest first, the user's batches in which that id occurs."""
        with self.file.read() as db:
            return [_load(stored) for _, stored in self._holding(db, scope, id)]

    def delivered(self, entry: int, batch: Batch) -> None:
        with self.file.write() as db:
            db.execute("DELETE FROM queue WHERE id = ?", (entry,))
            if batch.facts_only:
                self.file.owe_scrub(db)

    def set_aside(self, scope: Scope, entry: int, batch: Batch, refusal: str) -> None:
        """Keep a refused entry out of the way. Recording its turns again tries them again."""
        with self.file.write() as db:
            db.execute("UPDATE queue SET refusal = ? WHERE id = ?", (refusal, entry))
            self._ledger(db, scope, batch.conversation_id).remove(batch.turns)
            if batch.facts_only:  # its text was never to be kept
                db.execute("UPDATE queue SET batch = NULL WHERE id = ?", (entry,))
                self.file.owe_scrub(db)

    def requeue(self, scope: Scope, *, deduplicate: bool) -> None:
        """Put what was set aside back in the queue."""
        with self.file.read() as db:
            query = f"SELECT id, batch FROM queue WHERE {_MINE} AND refusal IS NOT NULL ORDER BY id"
            rows = db.execute(query, self._key(scope)).fetchall()
        for entry, stored in rows:
            if stored:
                self.put(scope, _load(stored), deduplicate=deduplicate)
            with self.file.write() as db:
                db.execute("DELETE FROM queue WHERE id = ?", (entry,))

    def purge_turn(self, scope: Scope, turn_id: str, conversation_id: str | None) -> bool:
        """Drop a queued turn, and say whether there was one."""
        found = False
        with self.file.write() as db:
            # Even if it was delivered, its text may linger in free pages.
            self.file.owe_scrub(db)
            for entry, stored in self._holding(db, scope, turn_id):
                batch = _load(stored)
                rest = tuple(turn for turn in batch.turns if turn.id != turn_id)
                if rest != batch.turns and conversation_id in (None, batch.conversation_id):
                    found = True
                    _narrow(db, entry, replace(batch, turns=rest))
        return found

    def purge(self, scope: Scope) -> None:
        with self.file.write() as db:
            db.execute(f"DELETE FROM queue WHERE {_MINE}", self._key(scope))
            db.execute("DELETE FROM ledger WHERE owner = ?", (seed(*self._key(scope)),))
            self.file.owe_scrub(db)

    def lease(self, scope: Scope, holder: str) -> bool:
        """Take the sole right to deliver this user's entries, unless another holds it."""
        now = time.time()
        with self.file.write() as db:
            return bool(
                db.execute(
                    "INSERT INTO leases VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
                    "SET holder = excluded.holder, until = excluded.until "
                    # A lease far in the future was taken before the clock was set back.
                    "WHERE until < ? OR until > ?",
                    (*self._key(scope), holder, now + LEASE_SECONDS, now, now + 10 * LEASE_SECONDS),
                ).rowcount
            )

    def extend(self, holders: Collection[str]) -> None:
        until = time.time() + LEASE_SECONDS
        with self.file.write() as db:
            update = "UPDATE leases SET until = ? WHERE holder = ?"
            db.executemany(update, [(until, holder) for holder in holders])

    def release(self, holder: str) -> None:
        with self.file.write() as db:
            db.execute("DELETE FROM leases WHERE holder = ?", (holder,))

    def _holding(self, db: sqlite3.Connection, scope: Scope, id: str) -> list[tuple[int, str]]:
        query = f"SELECT id, batch FROM queue WHERE {_MINE} AND instr(batch, ?) ORDER BY id"
        return db.execute(query, (*self._key(scope), _json(id))).fetchall()

    def _key(self, scope: Scope) -> tuple[str, str]:
        return self._destination, scope.key

    def _ledger(self, db: sqlite3.Connection, scope: Scope, conversation_id: str) -> "_Ledger":
        return _Ledger(db, (seed(*self._key(scope)), seed(conversation_id)))


@dataclass(frozen=True, slots=True)
class _Ledger:
    db: sqlite3.Connection
    key: tuple[str, str]

    def _select(self, what: str, rest: str, *values: object) -> list[str]:
        query = f"SELECT {what} FROM ledger WHERE owner = ? AND conversation = ? {rest}"
        return [value for (value,) in self.db.execute(query, (*self.key, *values))]

    def by_id(self, turn_id: str) -> str | None:
        return next(iter(self._select("fingerprint", "AND turn = ?", seed(turn_id))), None)

    def first(self, count: int) -> list[str]:
        return self._select("fingerprint", "ORDER BY id LIMIT ?", count)

    def last(self, count: int) -> list[str]:
        return self._select("fingerprint", "ORDER BY id DESC LIMIT ?", count)[::-1]

    def size(self) -> int:
        # The newest row's number, which unlike a count is not reused after a refusal mid-way.
        return int(self._select("coalesce(max(id), 0)", "")[0])

    def add(self, turns: list[tuple[Turn, str]]) -> None:
        rows = [(*self.key, seed(turn.id), mark) for turn, mark in turns]
        self.db.executemany("INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?)", rows)

    def remove(self, turns: Collection[Turn]) -> None:
        delete = "DELETE FROM ledger WHERE owner = ? AND conversation = ? AND turn = ?"
        self.db.executemany(delete, [(*self.key, seed(turn.id)) for turn in turns])


def _narrow(db: sqlite3.Connection, entry: int, batch: Batch) -> None:
    update = "UPDATE queue SET batch = ?, turns = ? WHERE id = ?"
    db.execute(update, (_dump(batch), len(batch.turns), entry))
    db.execute("DELETE FROM queue WHERE id = ? AND turns = 0", (entry,))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=datetime.isoformat)


def _dump(batch: Batch) -> str:
    return _json(asdict(batch))


def _load(stored: str) -> Batch:
    fields = json.loads(stored)
    turns = tuple(Turn(**turn) for turn in fields["turns"])
    received = datetime.fromisoformat(fields["received"])
    return Batch(
        fields["conversation_id"], turns, received, fields["facts_only"], fields.get("namespace")
    )

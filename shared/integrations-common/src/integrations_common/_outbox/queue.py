"""The durable queue of writes that a backend has not taken yet. It holds no credential."""

import json
import sqlite3
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path

from integrations_common._outbox.file import PADDING, open_file
from integrations_common._outbox.ledger import QueuedLedger
from integrations_common.contract.ids import new_turns, seed
from integrations_common.contract.types import Batch, Scope, Turn

LEASE_SECONDS = 4.0

_WAITING = "owner = ? AND refused = 0"


@dataclass(frozen=True, slots=True)
class Backlog:
    """One user's turns for one destination: waiting, or set aside with the `refusal`."""

    destination: str
    service: str
    scope: Scope
    turns: int
    oldest: float
    refusal: str | None


def backlogs(path: Path) -> list[Backlog]:
    """List all that is in the outbox at `path`, whatever its destination."""
    if not path.exists():
        return []
    with open_file(path).read() as db:
        rows = db.execute(
            "SELECT destination, max(service), scope, sum(turns), min(queued_at), refusal "
            "FROM queue GROUP BY owner, refusal ORDER BY min(id)"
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
        with self.file.write_at_once() as db:
            batches = [batch]
            if deduplicate:
                ledger = self._ledger(db, scope, batch.conversation_id)
                fresh = new_turns(batch, ledger)
                ledger.add(fresh)
                batches = [replace(batch, turns=(turn,)) for turn, _ in fresh]
            whose = (self._destination, self._owner(scope), self._service)
            db.executemany(
                f"INSERT INTO queue VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, {PADDING}, ?, NULL, ?)",
                [
                    (*whose, len(each.turns), time.time(), each.facts_only, scope.key, _dump(each))
                    for each in batches
                ],
            )
        return sum(len(each.turns) for each in batches)

    def waiting(self) -> list[Scope]:
        with self.file.read() as db:
            rows = db.execute(
                "SELECT scope FROM queue WHERE destination = ? AND id IN "
                "(SELECT min(id) FROM queue WHERE refused = 0 GROUP BY owner) ORDER BY id",
                (self._destination,),
            )
            return [Scope.from_key(key) for (key,) in rows]

    def newest(self, scope: Scope, until: int = 2**62) -> int:
        """Return the id of the user's last waiting entry up to `until`, or 0."""
        with self.file.read() as db:
            query = f"SELECT max(id) FROM queue WHERE {_WAITING} AND id <= ?"
            return db.execute(query, (self._owner(scope), until)).fetchone()[0] or 0

    def oldest(self, scope: Scope) -> tuple[int, Batch] | None:
        """Return the next entry. Those that wait for the model must not hold up whole turns."""
        with self.file.read() as db:
            query = f"SELECT id, batch FROM queue WHERE {_WAITING} ORDER BY facts_only, id LIMIT 1"
            row = db.execute(query, (self._owner(scope),)).fetchone()
        return (row[0], _load(row[1])) if row else None

    def has_whole_turns(self, scope: Scope) -> bool:
        with self.file.read() as db:
            query = f"SELECT 1 FROM queue WHERE {_WAITING} AND facts_only = 0 LIMIT 1"
            return db.execute(query, (self._owner(scope),)).fetchone() is not None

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
            db.execute("UPDATE queue SET refused = 1, refusal = ? WHERE id = ?", (refusal, entry))
            self._ledger(db, scope, batch.conversation_id).remove(batch.turns)
            if batch.facts_only:  # its text was never to be kept
                db.execute("UPDATE queue SET batch = NULL WHERE id = ?", (entry,))
                self.file.owe_scrub(db)

    def requeue(self, scope: Scope, *, deduplicate: bool) -> None:
        """Put what was set aside back in the queue."""
        with self.file.read() as db:
            query = "SELECT id, batch FROM queue WHERE owner = ? AND refused = 1 ORDER BY id"
            rows = db.execute(query, (self._owner(scope),)).fetchall()
        for entry, stored in rows:
            if stored:
                self.put(scope, _load(stored), deduplicate=deduplicate)
            with self.file.write() as db:
                db.execute("DELETE FROM queue WHERE id = ?", (entry,))

    def purge_turn(self, scope: Scope, turn_id: str, conversation_id: str | None) -> bool:
        """Drop a queued turn, and say whether there was one."""
        found = False
        with self.file.write() as db:
            # Even if it was delivered, its text may linger in the journal.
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
            db.execute("DELETE FROM queue WHERE owner = ?", (self._owner(scope),))
            db.execute("DELETE FROM ledger WHERE owner = ?", (self._owner(scope),))
            self.file.owe_scrub(db)

    def lease(self, scope: Scope, holder: str) -> bool:
        """Take the sole right to deliver this user's entries, unless another holds it."""
        with self.file.write() as db:
            now = time.time()
            until = now + LEASE_SECONDS
            return bool(
                db.execute(
                    "INSERT INTO leases VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
                    "SET holder = excluded.holder, until = excluded.until "
                    # A lease far in the future was taken before the clock was set back.
                    "WHERE until < ? OR until > ?",
                    (self._owner(scope), holder, until, now, now + 10 * LEASE_SECONDS),
                ).rowcount
            )

    def extend(self, holders: Collection[str]) -> None:
        until = time.time() + LEASE_SECONDS
        with self.file.write_at_once() as db:
            update = "UPDATE leases SET until = ? WHERE holder = ?"
            db.executemany(update, [(until, holder) for holder in holders])

    def release(self, holder: str) -> None:
        with self.file.write() as db:
            db.execute("DELETE FROM leases WHERE holder = ?", (holder,))

    def _holding(self, db: sqlite3.Connection, scope: Scope, id: str) -> list[tuple[int, str]]:
        query = "SELECT id, batch FROM queue WHERE owner = ? AND instr(batch, ?) ORDER BY id"
        return db.execute(query, (self._owner(scope), _json(id))).fetchall()

    def _owner(self, scope: Scope) -> str:
        return seed(self._destination, scope.key)

    def _ledger(self, db: sqlite3.Connection, scope: Scope, conversation_id: str) -> QueuedLedger:
        return QueuedLedger(db, (self._owner(scope), seed(conversation_id)))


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

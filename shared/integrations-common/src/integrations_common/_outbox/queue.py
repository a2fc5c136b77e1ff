"""The durable queue of writes that a backend has not taken yet. It holds no credential."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal

from integrations_common._outbox.file import PADDING, OutboxFile, open_file
from integrations_common._outbox.ledger import QueuedLedger
from integrations_common._outbox.spill import Spill, Spilled
from integrations_common._runtime import faults
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.ids import KnownPrints, new_turns, seed
from integrations_common.contract.moments import Moment
from integrations_common.contract.types import Batch, Entry, Scope, Turn

LEASE_SECONDS = 4.0

_WAITING = "owner = ? AND refused = 0"


@dataclass(frozen=True, slots=True)
class Backlog:
    """One user's turns for one destination. They wait, or were refused if `refusal` is set."""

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
        found = [Backlog(d, name, Scope.from_key(key), *rest) for d, name, key, *rest in rows]
    merged = {(each.destination, each.scope, each.refusal): each for each in found}
    for _, (destination, service, key, turns, queued_at, _, _) in Spill(path).read_all():
        scope = Scope.from_key(key)
        so_far = merged.get((destination, scope, None))
        so_far = so_far or Backlog(destination, service, scope, 0, queued_at, None)
        merged[destination, scope, None] = replace(so_far, turns=so_far.turns + turns)
    return list(merged.values())


class Outbox:
    """The part of the file for one destination, which is a service together with an account."""

    def __init__(self, path: Path, destination: str, service: str, *, alone: bool = False) -> None:
        """With `alone`, it shares nothing with this process, so no stuck thread can hold it up."""
        self.file = OutboxFile(path) if alone else open_file(path)
        self._spill = Spill(path)
        self._destination = destination
        self._service = service

    def put(self, scope: Scope, batch: Batch, *, deduplicate: bool) -> int:
        """Queue a batch, and return the number of turns queued."""
        with self._taking_in(scope, self.file.write_at_once()) as db:
            return self._put(db, scope, batch, deduplicate)

    def spill(self, scope: Scope, batch: Batch, *, deduplicate: bool) -> None:
        """Like `put`, for when the file is locked."""
        whose = (self._destination, self._service, scope.key)
        entry = Spilled(*whose, _count(batch), time.time(), deduplicate, _dump(batch))
        self._spill.add(self._owner(scope), entry)

    def has_spilled(self, scope: Scope) -> bool:
        return self._spill.holds(self._owner(scope))

    def take_in(self, scope: Scope) -> None:
        if self.has_spilled(scope):
            with self._taking_in(scope, self.file.write()):
                pass

    def holds(self, scope: Scope) -> bool:
        """Say whether the user has any entry, be it spilled, waiting or refused."""
        if self.has_spilled(scope):
            return True
        with self.file.read() as db:
            query = "SELECT 1 FROM queue WHERE owner = ? LIMIT 1"
            return db.execute(query, (self._owner(scope),)).fetchone() is not None

    def spilling(self) -> list[Scope]:
        """Return the users with spilled entries. Ask before `waiting`, or one may slip between."""
        return [
            Scope.from_key(entry.scope)
            for owner in self._spill.owners()
            for _, entry in islice(self._spill.read(owner), 1)
            if entry.destination == self._destination
        ]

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
        """Return the next entry to deliver.

        Facts-only entries come last, since they may have to wait for the model.
        """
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
        spilled = [each.batch for _, each in self._spilled(scope) if _json(id) in each.batch]
        with self.file.read() as db:
            queued = [stored for _, stored in self._holding(db, scope, id)]
        return list(map(_load, dict.fromkeys(queued + spilled)))

    def delivered(self, entry: int, batch: Batch) -> None:
        with self.file.write() as db:
            db.execute("DELETE FROM queue WHERE id = ?", (entry,))
            if batch.facts_only:
                self.file.owe_scrub(db)

    def set_aside(self, scope: Scope, entry: int, batch: Batch, refusal: str) -> None:
        """Mark an entry as refused, so that later ones go ahead.

        Its turns can be recorded again.
        """
        with self.file.write() as db:
            db.execute("UPDATE queue SET refused = 1, refusal = ? WHERE id = ?", (refusal, entry))
            self._ledger(db, scope, batch.conversation_id).remove(batch.turns)
            # In facts-only mode a whole turn is never kept, even if it was refused.
            if batch.facts_only:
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

    def forget(
        self, scope: Scope, turn_id: str | None, conversation_id: str | None, *, tombstones: bool
    ) -> bool:
        """Drop the matching turns of the scope's namespace, and say whether there were any.

        With `tombstones`, each dropped turn is replaced by a tombstone: a record with its id and
        hash but no text. That keeps the backend from storing the turn if it is sent again.
        """
        found = False
        with self.file.write() as db:
            # Even if the turn was delivered already, its text may still be in SQLite's journal.
            self.file.owe_scrub(db)
            for entry, stored in self._holding(db, scope, turn_id or conversation_id or ""):
                batch = _load(stored)
                here = conversation_id in (None, batch.conversation_id)
                gone = [turn for turn in batch.turns if turn_id in (None, turn.id)]
                if gone and here and batch.namespace == scope.namespace:
                    found = True
                    rest = tuple(turn for turn in batch.turns if turn_id not in (None, turn.id))
                    _narrow(db, entry, replace(batch, turns=rest))
                    if tombstones:
                        self._insert(db, scope, [_with_tombstones(batch, gone)])
        return found

    def purge(self, scope: Scope, other_destinations: Collection[str] = ()) -> None:
        """Drop all of the user's entries, also those queued under another of their tokens."""
        owners = [(seed(each, scope.key),) for each in (self._destination, *other_destinations)]
        for (owner,) in owners:
            self._spill.purge(owner)
        with self.file.write() as db:
            db.executemany("DELETE FROM queue WHERE owner = ?", owners)
            db.executemany("DELETE FROM ledger WHERE owner = ?", owners)
            self.file.owe_scrub(db)

    def lease(self, scope: Scope, holder: str) -> bool:
        """Take the sole right to deliver this user's entries, unless another holds it."""
        with self._taking_in(scope, self.file.write()) as db:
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

    @contextmanager
    def _taking_in(
        self, scope: Scope, transaction: AbstractContextManager[sqlite3.Connection]
    ) -> Iterator[sqlite3.Connection]:
        """Run a transaction that first moves the user's spilled entries into the file."""
        with transaction as db:
            if spilled := dict(self._spilled(scope)):
                # A file is removed only after the commit, so the ledger notes which ones are in.
                ledger = QueuedLedger(db, (self._owner(scope), "spill"))
                taken = ledger.replace_all([file.name for file in spilled])
                for each in (entry for file, entry in spilled.items() if file.name not in taken):
                    batch = _load(each.batch)
                    try:
                        self._put(db, scope, batch, each.deduplicate)
                    except InvalidInput as error:  # its caller has gone, so it is set aside
                        self._insert(db, scope, [batch], faults.describe(error))
            yield db
        self._spill.remove(spilled)

    def _spilled(self, scope: Scope) -> Iterator[tuple[Path, Spilled]]:
        return self._spill.read(self._owner(scope))

    def _put(self, db: sqlite3.Connection, scope: Scope, batch: Batch, deduplicate: bool) -> int:
        batches = [batch]
        if deduplicate:
            ledger = self._ledger(db, scope, batch.conversation_id)
            fresh = new_turns(batch, ledger)
            ledger.add(fresh)
            batches = [replace(batch, turns=(turn,)) for turn, _ in fresh]
        self._insert(db, scope, batches)
        return sum(len(each.turns) for each in batches)

    def _insert(
        self, db: sqlite3.Connection, scope: Scope, batches: list[Batch], refusal: str | None = None
    ) -> None:
        whose = (self._destination, self._owner(scope), self._service)
        state = (refusal is not None, scope.key, refusal)
        db.executemany(
            f"INSERT INTO queue VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, {PADDING}, ?, ?, ?)",
            [
                (*whose, _count(each), time.time(), each.facts_only, *state, _dump(each))
                for each in batches
            ],
        )

    def _holding(self, db: sqlite3.Connection, scope: Scope, id: str) -> list[tuple[int, str]]:
        query = "SELECT id, batch FROM queue WHERE owner = ? AND instr(batch, ?) ORDER BY id"
        return db.execute(query, (self._owner(scope), _json(id))).fetchall()

    def _owner(self, scope: Scope) -> str:
        return seed(self._destination, scope.key)

    def _ledger(self, db: sqlite3.Connection, scope: Scope, conversation_id: str) -> QueuedLedger:
        return QueuedLedger(db, (self._owner(scope), seed(conversation_id)))


def _narrow(db: sqlite3.Connection, entry: int, batch: Batch) -> None:
    update = "UPDATE queue SET batch = ?, turns = ? WHERE id = ?"
    db.execute(update, (_dump(batch), _count(batch), entry))
    db.execute("DELETE FROM queue WHERE id = ? AND turns = 0", (entry,))


def _count(batch: Batch) -> int:
    return len(batch.turns) + len(batch.forgotten)


def _with_tombstones(batch: Batch, turns: list[Turn]) -> Batch:
    """Return a batch that holds only tombstones of these turns."""
    kind: Literal["facts", "turn"] = "facts" if batch.facts_only else "turn"
    tombstones = tuple(
        Entry(
            kind, batch.conversation_id, Turn(t.role, "", t.id, at=t.at), mark, (), batch.namespace
        )
        for turn in turns
        for t, mark in new_turns(replace(batch, turns=(turn,)), KnownPrints(), by_call=True)
    )
    return replace(batch, turns=(), facts_only=False, forgotten=tombstones)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=datetime.isoformat)


def _dump(batch: Batch) -> str:
    return _json(asdict(batch))


def _load(stored: str) -> Batch:
    fields = json.loads(stored)
    received = datetime.fromisoformat(fields["received"])
    fields.update(
        turns=tuple(Turn(**turn) for turn in fields["turns"]),
        received=received,
        # Format version 1 had none of the next three.
        id=fields.get("id") or seed(fields["received"]),
        made=Moment(**fields.get("made", {"wall": received.timestamp()})),
        forgotten=tuple(
            Entry(**entry | {"turn": Turn(**entry["turn"]), "mentions": ()})
            for entry in fields.get("forgotten", ())
        ),
    )
    return Batch(**fields)

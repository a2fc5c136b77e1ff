"""Keeping a user's finished entries in packs, from which their index loads quickly."""

from integrations_common.engine_support import fork_guard
from memwell.background.worker import Job
from memwell.recall.index.packs import Pack
from memwell.store import entries, packs, users
from memwell.store.database import Database


class ThenPacking:
    """Follows each run of `job` with one pack, if one is due."""

    def __init__(self, db: Database, job: Job) -> None:
        self.name, self.bits = job.name, job.bits
        self._db = db
        self._job = job

    def run(self, owner: str) -> bool:
        more = self._job.run(owner)
        return pack_next(self._db, owner) or more


def pack_next(db: Database, owner: str) -> bool:
    """Make one pack, and say whether one was due."""
    with db.read() as tx:
        if not packs.due(tx, owner):
            return False
    # Under the user's lock, so that no entry changes meanwhile. It takes a few milliseconds.
    with db.write() as tx, fork_guard:
        if users.hold(tx, owner) and (stretch := packs.due(tx, owner)):
            pack = Pack.of(entries.for_index(tx, owner, stretch, vectors=True))
            packs.save(tx, owner, stretch, pack.to_bytes())
    return True

"""The store's database on SQLite."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from integrations_common.engine_support import SqliteFile
from memwell.store import side_tables
from memwell.store.migrations import TABLES, migrations

_APPLICATION_ID = 0x6D77656C


class Sqlite(SqliteFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _APPLICATION_ID, migrations("BLOB"))
        self.name = f"sqlite:///{path}"

    def claim(self, job: str) -> AbstractContextManager[bool]:
        # Two processes may both do a job, and only one commits. A lease would avoid the double
        # work, but would also block the job for a while after its holder was killed.
        return nullcontext(True)

    def clear_deleted(self, deletions: int) -> None:
        """Overwrite the rows that were deleted or replaced. The rest of the file is not read."""
        with self.read() as tx:
            needed = side_tables.any_discarded(tx)
        if needed:
            self.in_steps(lambda tx: side_tables.wipe_some(tx, TABLES))

    def vacuum(self) -> tuple[int, int]:
        """Give the space of deleted rows back, and return the file's size before and after.

        Writers wait meanwhile. Killed at any point, it leaves no copy that a deletion would miss.
        """
        with self.write() as tx:
            before = side_tables.file_size(tx)
            side_tables.require_room(tx, "Shrinking it")
            side_tables.compact(tx, TABLES)
        self.rewrite()
        with self.write() as tx:
            self.owe_scrub(tx)
        self.scrub()  # empties the journal, which now holds a copy of everything
        with self.read() as tx:
            return before, side_tables.file_size(tx)

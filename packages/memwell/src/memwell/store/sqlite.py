"""The store's database on SQLite."""

import shutil
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from integrations_common.contract.errors import BackendUnavailable
from integrations_common.engine_support import SqliteFile
from memwell.store import side_tables
from memwell.store.migrations import TABLES, migrations

_APPLICATION_ID = 0x6D77656C
_COPIES_FOR_VACUUM = 3  # one in the file, and two in its journal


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
        before = self._size()
        needed = _COPIES_FOR_VACUUM * before
        if shutil.disk_usage(self.path.parent).free < needed:
            raise BackendUnavailable(
                f"Shrinking {self.path} needs {needed / 2**20:,.0f} MB of free disk for a while. "
                "Nothing was changed. Deleting needs no vacuum."
            )
        with self.write() as tx:
            side_tables.compact(tx, TABLES)
        self.rewrite()
        with self.write() as tx:
            self.owe_scrub(tx)
        self.scrub()  # empties the journal, which now holds a copy of everything
        return before, self._size()

    def _size(self) -> int:
        with self.read() as tx:
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(tx.execute(size).fetchone()[0])

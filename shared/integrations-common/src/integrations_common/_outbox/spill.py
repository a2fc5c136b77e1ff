"""Where new entries wait while another writer keeps the outbox's file locked.

Each entry is a file of its own in a folder beside the outbox, so writing one needs no lock. The
outbox takes a user's files in, oldest first, before it queues or delivers anything else of theirs.
Each user has a subfolder, named by a hash, so that nobody's write has to list another's files.
"""

import json
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from integrations_common._outbox.file import OutboxBroken


class Spilled(NamedTuple):
    """An entry, with all that `Outbox.put` needs to queue it."""

    destination: str
    service: str
    scope: str
    turns: int
    queued_at: float
    deduplicate: bool
    batch: str


class Spill:
    def __init__(self, outbox: Path) -> None:
        self._folder = Path(f"{outbox}-spill")

    def add(self, owner: str, entry: Spilled) -> None:
        """Return once the entry is on the disk."""
        folder = self._folder / owner
        draft = folder / f"{time.time_ns():020}-{secrets.token_hex(8)}.draft"
        with _own_failures():
            try:
                with os.fdopen(self._create(draft), "wb") as file:
                    file.write(json.dumps(entry, ensure_ascii=False).encode())
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(draft.with_suffix(".json"))
            except BaseException:
                draft.unlink(missing_ok=True)
                raise
            with suppress(FileNotFoundError):  # the outbox has taken it in already
                _sync_folder(folder)
            _sync_folder(self._folder)

    def holds(self, owner: str) -> bool:
        with _own_failures(), suppress(FileNotFoundError), os.scandir(self._folder / owner) as them:
            return any(each.name.endswith(".json") for each in them)
        return False

    def owners(self) -> list[str]:
        return [folder.name for folder in _listed(self._folder)]

    def read(self, owner: str) -> Iterator[tuple[Path, Spilled]]:
        """Yield the owner's entries, oldest first."""
        for file in _listed(self._folder / owner):
            # If a file is gone, the outbox has just taken it in, or its user was erased.
            with _own_failures(), suppress(FileNotFoundError):
                if file.suffix == ".json":
                    yield file, Spilled(*json.loads(file.read_bytes()))

    def read_all(self) -> Iterator[tuple[Path, Spilled]]:
        for owner in self.owners():
            yield from self.read(owner)

    def remove(self, files: Iterable[Path]) -> None:
        for file in files:
            with _own_failures():
                file.unlink(missing_ok=True)
            with suppress(OSError):  # only an empty folder goes
                file.parent.rmdir()

    def purge(self, owner: str) -> None:
        """Delete the owner's entries, and the drafts that a killed process left."""
        self.remove(_listed(self._folder / owner))

    def _create(self, file: Path) -> int:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        while True:
            file.parent.mkdir(mode=0o700, exist_ok=True)
            with suppress(FileNotFoundError):  # `remove` found the new folder empty
                return os.open(file, os.O_WRONLY | os.O_CREAT, 0o600)


def _listed(folder: Path) -> list[Path]:
    with _own_failures(), suppress(FileNotFoundError, NotADirectoryError):
        return sorted(folder.iterdir())
    return []


def _sync_folder(folder: Path) -> None:
    """Put the folder's list of names on the disk. Windows has no call for that."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextmanager
def _own_failures() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise OutboxBroken(f"The outbox cannot be used: {error}") from error

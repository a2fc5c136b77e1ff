"""Where new entries wait while another writer keeps the outbox's file locked.

Each entry is a file of its own in a folder beside the outbox, so writing one needs no lock. The
outbox takes a user's files in, oldest first, before it queues or delivers anything else of theirs.
A file's name is the hash of its owner, its place among the owner's files, and a random part.
"""

import json
import os
import secrets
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
        place = max((int(name.split(".")[1]) for name in self.names(owner)), default=0) + 1
        draft = self._folder / f"{owner}.{place:010}.{secrets.token_hex(8)}.draft"
        with _own_failures():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            try:
                with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                    file.write(json.dumps(entry, ensure_ascii=False).encode())
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(draft.with_suffix(".json"))
            finally:
                draft.unlink(missing_ok=True)
            _sync_folder(self._folder)

    def names(self, owner: str = "") -> list[str]:
        """List one owner's entries, oldest first, or else everyone's."""
        return sorted(name for name in self._files(owner) if name.endswith(".json"))

    def one_of_each_owner(self) -> list[str]:
        return list({name.split(".")[0]: name for name in self.names()}.values())

    def read(self, names: Iterable[str]) -> Iterator[tuple[str, Spilled]]:
        for name in names:
            # If a file is gone, the outbox has just taken it in, or its user was erased.
            with _own_failures(), suppress(FileNotFoundError):
                yield name, Spilled(*json.loads((self._folder / name).read_bytes()))

    def remove(self, names: Iterable[str]) -> None:
        with _own_failures():
            for name in names:
                (self._folder / name).unlink(missing_ok=True)

    def purge(self, owner: str) -> None:
        """Delete the owner's entries, and the drafts that a killed process left."""
        self.remove(self._files(owner))

    def _files(self, owner: str) -> list[str]:
        if not os.path.isdir(self._folder):  # noqa: PTH112 - it never raises
            return []
        with _own_failures():
            return [file.name for file in self._folder.iterdir() if file.name.startswith(owner)]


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

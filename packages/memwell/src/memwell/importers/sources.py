"""Finding the files to read in what was named: a file, a zip, a folder or a pattern."""

import glob
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from memwell.importers.document import BadFile

_CONVERSATIONS = "conversations*.json"
_ZIP_START = b"PK\x03\x04"

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError)
"""What reading a damaged zip raises."""


def expanded(name: str) -> list[str]:
    """Return the paths that a name stands for. Windows' shells leave `*` and `~` as they are."""
    if name == "-" or Path(name).exists():
        return [name]
    return sorted(glob.glob(str(Path(name).expanduser())))  # noqa: PTH207 - may be absolute


def files_in(name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each file's name and its open content. Of a zip or a folder, only the conversations."""
    if name == "-":
        yield "standard input", sys.stdin.buffer
    elif Path(name).is_dir():
        for path in _conversations(name, [str(path) for path in Path(name).rglob("*.json")]):
            with Path(path).open("rb") as file:
                yield path, file
    else:
        with Path(name).open("rb") as file:
            if file.peek().startswith(_ZIP_START):
                yield from _members(name, file)
            else:
                yield name, file


def _members(name: str, file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(file) as archive:
        for member in _conversations(name, archive.namelist()):
            try:
                content = archive.open(member)
            except RuntimeError as error:  # it has a password, or an unknown compression
                raise BadFile(f"{name}: {error}. Unpack it, and import the folder.") from None
            with content:
                yield f"{name}/{member}", content


def _conversations(name: str, paths: list[str]) -> list[str]:
    found = [path for path in paths if PurePosixPath(path.replace("\\", "/")).match(_CONVERSATIONS)]
    if not found:
        raise BadFile(
            f"{name} holds no conversations.json or conversations-*.json, as ChatGPT's and "
            "Claude's exports do. Name any other file itself."
        )
    return sorted(found)

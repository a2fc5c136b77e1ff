"""The namespace of a folder. It is read from git's own files, so that no process is started."""

import os
import re
from pathlib import Path

from integrations_common import InvalidInput
from integrations_common.adapter import check_id, seed

# A submodule in a linked worktree has its own copy of the repository, under that worktree's folder.
_IN_WORKTREE = re.compile(r"/worktrees/[^/]+(?=/modules/)")


def namespace_of(folder: Path) -> str:
    """Return the path of the repository's main worktree or, outside a repository, the folder's."""
    folder = folder.resolve()
    path = _repository(folder) or folder.as_posix()
    try:
        return check_id("namespace", path)
    except InvalidInput:  # too long, or not UTF-8
        return seed(path)


def _repository(folder: Path) -> str | None:
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 - it never raises
    for top in (folder, *folder.parents):
        if top == home != folder:  # a repository of dotfiles must not join all loose folders
            return None
        own = _named_in(top / ".git", "gitdir: ") or top / ".git"
        if own.parent != top or (own / "HEAD").exists():
            common = (_named_in(own / "commondir") or own).resolve()
            return _IN_WORKTREE.sub("", common.as_posix()).removesuffix("/.git") or "/"
    return None


def _named_in(file: Path, prefix: str = "") -> Path | None:
    """Return the path that one of git's one-line files holds, or None if there is no such file."""
    line = os.fsdecode(file.read_bytes()).rstrip("\r\n") if file.is_file() else ""
    return file.parent / line.removeprefix(prefix) if line and line.startswith(prefix) else None

"""A conversation's id, its folder and its owner."""

import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from dbgpt_native_memory.settings import Settings, private_folder
from integrations_common import ConfigurationError
from integrations_common.adapter import Scope, check_id, seed

TODOS_SUFFIX = "#todos"
ID_CHARACTERS = 255 - len(TODOS_SUFFIX)  # DB-GPT's conv_id column

_PLAIN = re.compile(r"\w(?:[\w%@+=.-]*[\w%@+=-])?", re.ASCII)


def check_conversation_id(value: object) -> str:
    name = check_id("The conversation id", value, ConfigurationError)
    if len(name) > ID_CHARACTERS or not name.isprintable() or name.endswith(TODOS_SUFFIX):
        raise ConfigurationError(
            f"A conversation id has at most {ID_CHARACTERS} characters, all printable, and does "
            f"not end in {TODOS_SUFFIX!r}; got {name[:60]!r} ({len(name)} characters)."
        )
    return name


def folder_of(settings: Settings, conversation_id: str) -> Path:
    """Return a folder that is directly under the snapshots, and no other conversation's."""
    # Elsewhere, file systems usually take `Sales` and `sales` for one name.
    distinct = sys.platform == "linux" or conversation_id == conversation_id.lower()
    if distinct and _PLAIN.fullmatch(conversation_id):
        return settings.snapshots / conversation_id
    hint = re.sub(r"\W", "_", conversation_id[:40], flags=re.ASCII)
    return settings.snapshots / f"{hint}~{seed(conversation_id)}"


def claim(folder: Path, scope: Scope | None) -> None:
    """Give the conversation to its first user. Two who shared an id would read each other."""
    owner, mark = folder / ".owner", seed(scope.key) if scope else ""
    if not owner.exists():
        if not scope:
            return
        private_folder(folder)
        # A link appears whole or not at all, and only the first one is made.
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(mark)
            draft.flush()
            owner.hardlink_to(draft.name)
    if owner.read_text() != mark:
        raise ConfigurationError(
            "This conversation id belongs to another user_id or tenant_id. DB-GPT keeps messages "
            "by conversation alone, so pass the user who began it, or use another id."
        )

"""The values and places that apply when the caller names none."""

import os
from pathlib import Path

RECALL_SECONDS = 1.2
CONTEXT_TOKENS = 1000
CONTEXT_HITS = 20


def data_folder() -> Path:
    """Return `MEMWELL_HOME`, else the system's place for this user's data."""
    if home := os.environ.get("MEMWELL_HOME"):
        return Path(home).expanduser().absolute()
    import platformdirs  # slow to import, and a program that names its file never needs it

    return platformdirs.user_data_path("memwell", appauthor=False)


def default_outbox() -> Path:
    return data_folder() / "outbox.db"


def default_url() -> str:
    return os.environ.get("MEMWELL_URL") or f"sqlite:///{data_folder() / 'memory.db'}"

"""Saving a turn for a SQLite store without opening it, which loads the models and takes time."""

from datetime import UTC, datetime
from pathlib import Path

from integrations_common.contract.types import Batch, Scope, Turn
from integrations_common.engine_support import Outbox, validation
from memwell.settings import sqlite_path

DESTINATION = "sqlite"
"""A file's outbox lies beside it, and is still its own after both are moved."""


def outbox_of(store: Path) -> Path:
    return Path(f"{store}-outbox")


def queue(url: str, scope: Scope, conversation_id: str, turn: Turn) -> None:
    """Put a redacted turn in the outbox, for whoever opens the store next. Only for SQLite."""
    if not (store := sqlite_path(url)):
        return
    batch = Batch(conversation_id, (turn,), datetime.now(UTC), namespace=scope.namespace)
    batch = validation.admit_batch(batch, redacting=True)
    if batch.turns:
        outbox = Outbox(outbox_of(store), DESTINATION, f"sqlite:///{store}", alone=True)
        outbox.spill(scope, batch, deduplicate=False)

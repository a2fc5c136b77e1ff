"""Saving a turn for a store without opening it, which loads the models and takes time."""

from datetime import UTC, datetime
from pathlib import Path

from integrations_common.contract.defaults import default_outbox
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Batch, Scope, Turn
from integrations_common.engine_support import Outbox, validation
from memwell.settings import sqlite_path

DESTINATION = "sqlite"
"""A file's outbox lies beside it, and is still its own after both are moved."""


def outbox_of(store: Path) -> Path:
    return Path(f"{store}-outbox")


def destination_of(name: str) -> str:
    """Return what a Postgres store of that name is called in the outbox."""
    return seed(name)


def queue(url: str, scope: Scope, conversation_id: str, turn: Turn) -> None:
    """Put a redacted turn in the outbox, for whoever opens the store next.

    Only for SQLite and Postgres: a service's backend opens at once, and queues its own turns.
    """
    if store := sqlite_path(url):
        place = (outbox_of(store), DESTINATION, f"sqlite:///{store}")
    elif url.lower().startswith(("postgres://", "postgresql://")):
        from memwell.store.postgres import name_of  # it needs the extra `postgres`

        place = (default_outbox(), destination_of(name := name_of(url)), name)
    else:
        return
    batch = Batch(conversation_id, (turn,), datetime.now(UTC), namespace=scope.namespace)
    batch = validation.admit_batch(batch, redacting=True)
    if batch.turns:
        Outbox(*place, alone=True).spill(scope, batch, deduplicate=False)

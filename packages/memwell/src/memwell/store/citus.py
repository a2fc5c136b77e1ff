"""Spreading the users' tables over a Citus cluster, with all rows of one user on one node."""

from integrations_common.contract.errors import ConfigurationError
from memwell.store.database import Transaction
from memwell.store.migrations import OWNED


def is_distributed(tx: Transaction, table: str = "users") -> bool:
    if not is_installed(tx):
        return False
    query = (
        "SELECT 1 FROM pg_dist_partition WHERE logicalrelid = to_regclass(?) AND partmethod = 'h'"
    )
    return tx.execute(query, (table,)).fetchone() is not None


def distribute(tx: Transaction, shards: int | None = None) -> list[str]:
    """Distribute the tables that are not distributed yet, and return their names.

    Raises:
        ConfigurationError: The database has no Citus, or another number of shards already.
    """
    if not is_installed(tx):
        raise ConfigurationError(
            "This database has no Citus. Name a coordinator's database, in which a superuser has "
            "run CREATE EXTENSION citus."
        )
    # `users` first, as every write does, so that none deadlocks with this.
    tx.execute(f"LOCK TABLE users, {', '.join(_present(tx))} IN EXCLUSIVE MODE")
    left = [table for table in _present(tx) if not is_distributed(tx, table)]
    if "users" in left:
        first = "SELECT create_distributed_table('users', 'owner', 'hash', 'none', CAST(? AS int))"
        tx.execute(first, (shards,))
    elif shards not in (None, have := shard_count(tx)):
        raise ConfigurationError(
            f"The tables have {have} shards already. Citus's alter_distributed_table changes that."
        )
    for table in left:
        if table != "users":
            tx.execute(f"SELECT create_distributed_table('{table}', 'owner', 'hash', 'users')")
        # Citus leaves the rows behind on the coordinator, where no deletion would reach them.
        tx.execute(f"SELECT truncate_local_data_after_distributing_table('{table}')")
    return left


def shard_count(tx: Transaction) -> int:
    query = "SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = to_regclass('users')"
    return int(tx.execute(query).fetchone()[0])


def node_count(tx: Transaction) -> int:
    query = (
        "SELECT count(DISTINCT groupid) FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) "
        "WHERE logicalrelid = to_regclass('users')"
    )
    return int(tx.execute(query).fetchone()[0])


def is_installed(tx: Transaction) -> bool:
    return tx.execute("SELECT 1 FROM pg_extension WHERE extname = 'citus'").fetchone() is not None


def _present(tx: Transaction) -> list[str]:
    """An older format version lacks some of the tables."""
    query = "SELECT to_regclass(?) IS NOT NULL"
    return [table for table in OWNED if tx.execute(query, (table,)).fetchone()[0]]

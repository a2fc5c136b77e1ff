"""Spreading the users' tables over a Citus cluster, with all rows of one user on one node."""

from integrations_common.contract.errors import ConfigurationError
from memwell.store.database import Transaction
from memwell.store.migrations import OWNED

_DISTRIBUTE = (
    "SELECT create_distributed_table(to_regclass(?), 'owner', "
    "colocate_with => CAST(? AS text), shard_count => CAST(? AS int))"
)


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
    left = [table for table in _present(tx) if not is_distributed(tx, table)]
    if "users" not in left and shards not in (None, have := shard_count(tx)):
        raise ConfigurationError(
            f"The tables have {have} shards already. Citus's alter_distributed_table changes that."
        )
    if left:
        tx.execute(f"LOCK TABLE {', '.join(left)} IN EXCLUSIVE MODE")
    for table in left:
        placing = (table, "none", shards) if table == "users" else (table, "users", None)
        tx.execute(_DISTRIBUTE, placing)
    # Citus leaves the rows behind on the coordinator, where no deletion would reach them. Removing
    # them also stops readers, so it comes last.
    for table in left:
        tx.execute("SELECT truncate_local_data_after_distributing_table(to_regclass(?))", (table,))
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
    """Return the users' tables, of which an older format version lacks some.

    `users` is first, as in every read and write, so that locking them in order deadlocks with none.
    """
    query = "SELECT to_regclass(?) IS NOT NULL"
    tables = sorted(OWNED, key=lambda table: table != "users")
    return [table for table in tables if tx.execute(query, (table,)).fetchone()[0]]

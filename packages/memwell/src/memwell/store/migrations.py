"""The numbered format versions. Never change one that was released: add the next.

A new store goes through all of them too. Version 2 takes its columns from the `Table` declarations,
so a field that is added to one of those becomes a column.
"""

from integrations_common.contract.types import Scope
from integrations_common.engine_support import Migration
from memwell.store import erasure_times, outdatings, packs, sessions, side_tables
from memwell.store.database import Transaction
from memwell.store.entries import ENTRIES, conversation_key
from memwell.store.mentions import MAY_STAND, MENTIONS, WITHHELD
from memwell.store.schema import DISTIL, REREAD
from memwell.store.summaries import SUMMARIES
from memwell.store.table import is_sqlite
from memwell.store.users import USERS, name_key, tenant_key

TABLES = [SUMMARIES, MENTIONS, ENTRIES, USERS]
"""The tables that have private columns."""
OWNED = [*(table.name for table in TABLES), "outdatings", "packs"]
"""The names of all tables that hold users' data. Each one's key starts with `owner`."""

_INDEXES = (
    "UNIQUE INDEX IF NOT EXISTS entries_by_id ON {entries} (owner, id)",
    "INDEX IF NOT EXISTS entries_by_seq ON {entries} (owner, seq)",
    "INDEX entries_in_order ON {entries} (owner, conversation, space, place)",
    "INDEX IF NOT EXISTS entries_to_do ON {entries} (owner, n, todo) WHERE todo <> 0",
    "INDEX entries_by_expiry ON {entries} (owner, expires_at) WHERE expires_at IS NOT NULL",
    "INDEX IF NOT EXISTS mentions_by_seq ON {mentions} (owner, seq)",
    "INDEX IF NOT EXISTS mentions_by_entry ON {mentions} (owner, n)",
    "INDEX IF NOT EXISTS mentions_by_fact ON {mentions} (owner, fact, at, n)",
    "INDEX mentions_by_ending ON {mentions} (owner, ended_by) WHERE ended_by IS NOT NULL",
    "INDEX mentions_withheld ON {mentions} (owner, at) " + f"WHERE status = {WITHHELD}",
    "INDEX mentions_standing ON {mentions} (owner, fact) " + f"WHERE {MAY_STAND}",
    "INDEX users_by_tenant ON {users} (tenant, owner)",
    "INDEX users_by_name ON {users} (name, owner)",
)


def migrations(blob: str) -> tuple[Migration, ...]:
    """Return the steps of each format version. `blob` is the dialect's type for bytes."""
    return _version_1(blob), (_version_2,)


def _version_2(tx: Transaction) -> None:
    if is_sqlite(tx):
        side_tables.require_room(tx, "Migrating it to format version 2")
    tx.execute("DROP INDEX entries_in_order")
    tx.execute("DROP INDEX mentions_by_category")
    # Version 1's facts and endings are judged again, in the background.
    tx.execute("UPDATE mentions SET traits = NULL")
    tx.execute(
        f"UPDATE entries SET todo = todo | {DISTIL} WHERE role = 'user' AND text IS NOT NULL"
    )
    _add_columns(tx)
    _fill_columns(tx)
    _mark_for_rereading(tx)
    # `shared` is a JSON list of the other users whose memory this token may read.
    tx.execute("ALTER TABLE tokens ADD COLUMN shared TEXT")
    if is_sqlite(tx):
        _move_private_columns(tx)
    else:
        # A process of version 1 that still runs would write turns that no history shows.
        tx.execute(
            "ALTER TABLE entries ADD CONSTRAINT upgrade_memwell_to_write "
            "CHECK ((conversation IS NULL) = (conversation_id IS NULL))"
        )
        tx.execute("ALTER TABLE users ALTER COLUMN tenant SET NOT NULL")
    tx.execute(sessions.TABLE)
    tx.execute(erasure_times.CREATE)
    tx.execute(outdatings.CREATE)
    packs.create(tx)
    for index in _INDEXES:
        tx.execute("CREATE " + index.format_map({each.name: each.rows(tx) for each in TABLES}))


def _add_columns(tx: Transaction) -> None:
    for table in TABLES:
        present = {
            each[0] for each in tx.execute(f"SELECT * FROM {table.name} LIMIT 0").description
        }
        for column in table.columns:
            if column.name not in present:
                added = column._replace(nullable=column.nullable or column.default is None)
                tx.execute(f"ALTER TABLE {table.name} ADD COLUMN {added.definition(tx)}")


def _fill_columns(tx: Transaction) -> None:
    """Give the old rows the new values that are not a plain default."""
    turns = tx.execute(
        "SELECT owner, n, conversation_id FROM entries WHERE conversation_id IS NOT NULL"
    ).fetchall()
    tx.executemany(
        "UPDATE entries SET conversation = ? WHERE owner = ? AND n = ?",
        ((conversation_key(owner, id), owner, n) for owner, n, id in turns),
    )
    rows = tx.execute("SELECT owner, scope FROM users")
    everyone = [(owner, Scope.from_key(key)) for owner, key in rows]
    tx.executemany(
        "UPDATE users SET name = ?, tenant = ?, active_at = (SELECT coalesce(max(at), 0) "
        "FROM entries WHERE entries.owner = users.owner) WHERE owner = ?",
        ((name_key(who.user_id), tenant_key(who.tenant_id), owner) for owner, who in everyone),
    )


def _mark_for_rereading(tx: Transaction) -> None:
    """Version 1 read every language with the English model. A background job sorts them out."""
    tx.execute(f"UPDATE entries SET todo = todo | {REREAD} WHERE text IS NOT NULL")


def _move_private_columns(tx: Transaction) -> None:
    """Split SQLite's tables, and overwrite every page on which version 1 may have left text.

    `secure_delete` fills the pages of a dropped table with zeros. Pages that were free already
    are first taken by a filler, and the table of tokens is copied since it may have reused some.
    """
    tx.execute("CREATE TABLE filler (zeros BLOB)")
    while free := tx.execute("PRAGMA freelist_count").fetchone()[0]:
        tx.execute("INSERT INTO filler VALUES (zeroblob(?))", (min(free, 1000) * 4000,))
    tx.execute("DROP TABLE filler")
    tokens = tx.execute("SELECT sql FROM sqlite_master WHERE name = 'tokens'").fetchone()[0]
    tx.execute("ALTER TABLE tokens RENAME TO old_tokens")
    tx.execute(tokens)
    tx.execute("INSERT INTO tokens SELECT * FROM old_tokens")
    tx.execute("DROP TABLE old_tokens")
    tx.execute(side_tables.DISCARDED)
    for table in TABLES:
        side_tables.split(tx, table)


def _version_1(blob: str) -> Migration:
    return (
        """CREATE TABLE users (
            owner TEXT NOT NULL PRIMARY KEY, scope TEXT NOT NULL, epoch TEXT NOT NULL,
            seq BIGINT NOT NULL, facts_seq BIGINT NOT NULL, forgot_seq BIGINT NOT NULL,
            model TEXT NOT NULL)""",
        f"""CREATE TABLE entries (
            owner TEXT NOT NULL, n BIGINT NOT NULL, seq BIGINT NOT NULL, id TEXT NOT NULL,
            todo INTEGER NOT NULL, kind TEXT NOT NULL, conversation_id TEXT,
            place BIGINT NOT NULL, turn_id TEXT NOT NULL, role TEXT NOT NULL, speaker TEXT,
            relayed INTEGER NOT NULL, at BIGINT NOT NULL, fingerprint TEXT NOT NULL, fact TEXT,
            keywords {blob}, vectors {blob}, metadata TEXT, text TEXT,
            PRIMARY KEY (owner, n))""",
        "CREATE UNIQUE INDEX entries_by_id ON entries (owner, id)",
        "CREATE INDEX entries_by_seq ON entries (owner, seq)",
        "CREATE INDEX entries_in_order ON entries (owner, conversation_id, place)",
        "CREATE INDEX entries_to_do ON entries (owner, n, todo) WHERE todo <> 0",
        f"""CREATE TABLE mentions (
            owner TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, n BIGINT NOT NULL,
            start INTEGER NOT NULL, finish INTEGER NOT NULL, fact TEXT NOT NULL, category TEXT,
            relayed INTEGER NOT NULL, speaker TEXT, at BIGINT NOT NULL, ended_at BIGINT,
            ended_by TEXT, traits {blob}, text TEXT NOT NULL, PRIMARY KEY (owner, id))""",
        "CREATE INDEX mentions_by_seq ON mentions (owner, seq)",
        "CREATE INDEX mentions_by_entry ON mentions (owner, n)",
        "CREATE INDEX mentions_by_fact ON mentions (owner, fact, at, n)",
        "CREATE INDEX mentions_by_category ON mentions (owner, category, at, n)",
        """CREATE TABLE summaries (
            owner TEXT NOT NULL, key TEXT NOT NULL, text TEXT NOT NULL,
            PRIMARY KEY (owner, key))""",
        """CREATE TABLE tokens (
            digest TEXT NOT NULL PRIMARY KEY, id TEXT NOT NULL, scope TEXT, label TEXT,
            created_at BIGINT NOT NULL, revoked_at BIGINT)""",
    )

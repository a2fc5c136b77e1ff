"""The numbered migrations. Never change one that was released: add the next."""

from integrations_common.engine_support import Migration

# The bits of `entries.todo`.
EMBED = 1  # it needs vectors
DISTIL = 2  # its facts are not yet found and settled
REFINE = 4  # the LLM has not checked its facts
SUMMARISE = 8  # the LLM's titles and compactions may not cover it


def migrations(blob: str) -> tuple[Migration, ...]:
    """Return each format version's statements. `blob` is the dialect's type for bytes."""
    return (
        (
            # `seq` counts the user's writes. `facts_seq` and `forgot_seq` are its values at the
            # last change of a fact and at the last deletion. `model` made the user's vectors.
            """CREATE TABLE users (
                owner TEXT NOT NULL PRIMARY KEY, scope TEXT NOT NULL, epoch TEXT NOT NULL,
                seq BIGINT NOT NULL, facts_seq BIGINT NOT NULL, forgot_seq BIGINT NOT NULL,
                model TEXT NOT NULL)""",
            # Turns, notes, and the facts kept from a turn. One with no text is a tombstone.
            # `fact` is set when the whole text is one fact. Times are microseconds, UTC.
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
            # A fact is the set of mentions that share `fact`. One with no traits is not yet
            # settled: it has not been compared with the speaker's other facts.
            f"""CREATE TABLE mentions (
                owner TEXT NOT NULL, id TEXT NOT NULL, seq BIGINT NOT NULL, n BIGINT NOT NULL,
                start INTEGER NOT NULL, finish INTEGER NOT NULL, fact TEXT NOT NULL, category TEXT,
                relayed INTEGER NOT NULL, speaker TEXT, at BIGINT NOT NULL, ended_at BIGINT,
                ended_by TEXT, traits {blob}, text TEXT NOT NULL, PRIMARY KEY (owner, id))""",
            "CREATE INDEX mentions_by_seq ON mentions (owner, seq)",
            "CREATE INDEX mentions_by_entry ON mentions (owner, n)",
            "CREATE INDEX mentions_by_fact ON mentions (owner, fact, at, n)",
            "CREATE INDEX mentions_by_category ON mentions (owner, category, at, n)",
            # What an LLM wrote: scene titles and compactions.
            """CREATE TABLE summaries (
                owner TEXT NOT NULL, key TEXT NOT NULL, text TEXT NOT NULL,
                PRIMARY KEY (owner, key))""",
            # The server's tokens, by their hash. One with no `scope` may name any user.
            """CREATE TABLE tokens (
                digest TEXT NOT NULL PRIMARY KEY, id TEXT NOT NULL, scope TEXT, label TEXT,
                created_at BIGINT NOT NULL, revoked_at BIGINT)""",
        ),
    )


USER_TABLES = ("summaries", "mentions", "entries", "users")

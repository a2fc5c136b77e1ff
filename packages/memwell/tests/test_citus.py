"""These need `TEST_POSTGRES_URL` to name a Citus coordinator, but for the refusals."""

import json
import re

import psycopg
import pytest
from click.testing import CliRunner
from engine_helpers import open_memory, say, texts
from postgres_fixtures import is_given

from integrations_common._policy.shared_state import close_all
from memwell.cli import main
from memwell.store import citus, packs, users
from memwell.store.migrations import OWNED
from memwell.store.postgres_connection import Connection, PostgresTransaction

SHARDED = re.compile(rf"\b({'|'.join(OWNED)})\b")


@pytest.fixture
def cluster_url(bare_postgres_url):
    with Connection.connect(bare_postgres_url) as connection:
        if not citus.is_installed(PostgresTransaction(connection, 60)):
            pytest.skip("TEST_POSTGRES_URL names no Citus coordinator.")
    return bare_postgres_url


def distribute(url, *options):
    return CliRunner().invoke(main, ["distribute", "--backend", url, *options])


def test_distributing_needs_citus(postgres, postgres_url, sqlite_url):
    assert not is_given(postgres_url)
    assert "CREATE EXTENSION citus" in distribute(postgres_url).output
    assert "postgresql://" in distribute(sqlite_url).output


def test_a_store_in_use_is_distributed_and_leaves_no_rows_behind(cluster_url):
    memory = open_memory(cluster_url)
    say(memory, "I keep bees.")
    done = json.loads(distribute(cluster_url, "--shards", "4", "--json").stdout)
    assert (set(done["distributed"]), done["shards"]) == (set(OWNED), 4)
    say(memory, "I play the oboe.")
    assert texts(memory.facts()) == ["I keep bees.", "I play the oboe."]
    assert "was already in 4 shards" in distribute(cluster_url).output
    assert "4 shards already" in distribute(cluster_url, "--shards", "8").output
    with psycopg.connect(cluster_url) as connection:
        sizes = "SELECT sum(pg_relation_size(to_regclass(name))) FROM unnest(%s::text[]) AS name"
        assert connection.execute(sizes, (OWNED,)).fetchone() == (0,)


def test_a_read_sees_one_snapshot(cluster_url):
    distribute(cluster_url, "--shards", "4")
    memory = open_memory(cluster_url)
    say(memory, "I keep bees.")
    owner = users.owner_of(memory.scope)
    with memory.backend.db.read() as tx:
        before = users.find(tx, owner)
        say(memory, "I play the oboe.")
        assert users.find(tx, owner) == before


def test_each_statement_for_one_user_goes_to_one_shard(cluster_url, monkeypatch):
    distribute(cluster_url, "--shards", "4")
    monkeypatch.setattr(packs, "ENTRIES_A_PACK", 4)
    # The upkeep looks for any user's unfinished work, on a timer and outside every call.
    monkeypatch.setattr("memwell.background.scheduler.Scheduler._resume_work", lambda _: None)
    seen, execute, many = {}, PostgresTransaction.execute, PostgresTransaction.executemany

    def watched(tx, statement, values=()):
        seen[statement] = values
        return execute(tx, statement, values)

    def watched_many(tx, statement, rows):
        rows = list(rows)
        seen.update((statement, values) for values in rows)
        many(tx, statement, rows)

    plain = open_memory(cluster_url)
    narrow = open_memory(cluster_url, namespace="work", shared=["handbook"])
    with monkeypatch.context() as patch:
        patch.setattr(PostgresTransaction, "execute", watched)
        patch.setattr(PostgresTransaction, "executemany", watched_many)
        open_memory(cluster_url, "handbook").remember("The office is in Ghent.")
        for memory in (plain, narrow):
            said = say(
                memory, "I live in Porto.", "I moved to Ghent.", "I keep bees.", "Forget that."
            )
            say(memory, "Ghent is lovely.", role="assistant", metadata={"app": "web"})
            fact = memory.remember("My plan is Gold.", expires_at="2999-01-01")
            for where in (None, {"app": "web"}):
                memory.recall("Where do I live?", where=where, since="2020-01-01")
                memory.context("And there?", conversation_id="c1", exclude=said[:1], where=where)
            assert "Ghent" in memory.context("Where do I live?")
            memory.update(memory.pin(fact.id).id, "My plan is Silver.")
            assert memory.history("c1") and memory.facts() and list(memory.export())
            assert memory.forget(said[1].id) and memory.forget_conversation("c1")
        plain.erase()
        close_all()
    sharded = {sql: values for sql, values in seen.items() if SHARDED.search(sql)}
    assert len(sharded) > 60
    with Connection.connect(cluster_url) as connection:
        tx = PostgresTransaction(connection, 60)
        plans = {sql: tx.execute(f"EXPLAIN {sql}", sharded[sql]).fetchall() for sql in sharded}
    tasks = {sql: re.findall(r"Task Count: (\d+)", str(plan)) for sql, plan in plans.items()}
    assert not (spread := [sql for sql in tasks if tasks[sql] != ["1"]]), "\n".join(spread)

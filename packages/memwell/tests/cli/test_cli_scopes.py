"""Namespaces, filters, corrections and administration on the command line."""

from datetime import UTC, datetime, timedelta

from engine_helpers import open_memory, say, texts

from integrations_common import connect
from memwell.store import tokens, transfer


def listed(cli, *arguments):
    return [each["text"] for each in cli.json(*arguments)]


def test_reads_take_a_namespace_filters_and_shared_memory(cli):
    cli("remember", "I pay by cheque.", "--namespace", "billing", "--metadata", '{"tier": 2}')
    cli("remember", "I pay the plumber.", "--namespace", "home")
    cli("remember", "I pay in May.", "--expires-at", "2020-06-01")
    cli("remember", "Staff pay nothing.", "--user", "handbook")
    assert listed(cli, "facts", "--namespace", "home") == ["I pay the plumber."]
    assert listed(cli, "recall", "pay", "--where", '{"tier": 2}') == ["I pay by cheque."]
    assert listed(cli, "recall", "pay", "--until", "2020-01-01") == []
    block = cli("context", "Who pays?", "--namespace", "billing", "--shared", "handbook").stdout
    assert ("Staff" in block, "plumber" in block) == (True, False)
    assert "JSON object" in cli.error("facts", "--where", "tier=2", status=2)
    assert "--namespace" in cli.error("erase", "-u", "default", "--namespace", "home", status=2)


def test_a_fact_is_corrected_and_a_conversation_forgotten(cli):
    say(open_memory(None, "default"), "I work as a baker.")
    [id] = [fact["id"] for fact in cli.json("facts")]
    cli("update", id, "I work as a cook.")
    cli("withhold", id)
    assert listed(cli, "facts") == []
    assert "cook. [withheld]" in cli("facts", "--withheld").stdout
    assert cli.json("reinstate", id)["status"] == "holds"
    cli("unpin", id)
    assert listed(cli, "persona") == []
    cli("pin", id)
    assert cli("get", id).stdout == "I work as a cook. [pinned]\n"
    assert "no fact" in cli.error("pin", "mistyped")
    cli("forget-conversation", "c1")
    assert "no conversation 'c1'" in cli.error("forget-conversation", "c1")


def test_users_are_listed_expired_and_erased_by_tenant(cli):
    now = datetime.now(UTC)
    for tenant in ("acme", "other"):
        for days in (91, 89):
            say(open_memory(None, tenant_id=tenant), f"Day {days}.", at=now - timedelta(days))
    for age in ("90", "0d", "3m", "-1d"):
        assert "90d" in cli.error("expire", f"--older-than={age}", status=2)
    assert cli.json("expire", "--older-than", "90d", "--tenant", "acme")["deleted"] == 1
    assert [(u["tenant_id"], u["turns"]) for u in cli.json("users")] == [("acme", 1), ("other", 2)]
    cli("erase-tenant", "acme", input="n\n", status=1)
    assert "Nothing was stored" in cli("erase-tenant", "acne", "--yes").stdout
    assert cli.json("erase-tenant", "acme", "--yes") == {"erased": 1}
    assert [user["tenant_id"] for user in cli.json("users")] == ["other"]


def test_a_whole_store_moves_to_postgres(cli, sqlite_url, postgres_url):
    people = [{"user_id": "a"}, {"user_id": "a", "tenant_id": "acme", "namespace": "billing"}]
    for who in people:
        memory = open_memory(sqlite_url, **who)
        say(memory, "I live in Porto.", "I moved to Ghent.", "I keep bees.", metadata={"n": 1})
        memory.withhold(memory.pin(memory.facts()[-1].id).id)
        memory.flush()
    open_memory(sqlite_url, "gone").erase()
    cli("token", "create", "-u", "a", "--shared", "handbook", "-b", sqlite_url)
    move = ("move", "--backend", sqlite_url, "--to", postgres_url)
    assert cli.json(*move) == {"users": 2, "entries": 6, "tokens": 1}

    def reads(memory):
        assert memory.backend.pending(memory.scope) == 0
        hits = [(hit.id, round(hit.score, 3)) for hit in memory.search("Which town is my home?")]
        return hits, list(memory.export()), memory.facts(include_withheld=True), memory.persona()

    for who in people:
        assert reads(open_memory(postgres_url, **who)) == reads(open_memory(sqlite_url, **who))
    [token] = tokens.listed(connect(postgres_url).db)
    assert (token, token.shared) == (tokens.listed(connect(sqlite_url).db)[0], ("handbook",))
    assert connect(postgres_url).last_erasure(open_memory(postgres_url, "gone").scope)
    say(moved := open_memory(postgres_url, "a"), "I work as a baker.")
    assert texts(moved.history("c1"))[-2:] == ["I keep bees.", "I work as a baker."]
    assert "already holds" in cli.error(*move)


def test_a_move_leaves_no_table_behind(cli, sqlite_url, postgres_url):
    say(open_memory(sqlite_url), "I work at Acme.")
    say(open_memory(sqlite_url, namespace="billing"), "I no longer work at Acme.")
    cli("move", "--backend", sqlite_url, "--to", postgres_url)
    moved = open_memory(postgres_url, namespace="billing")
    assert texts(moved.facts()) == ["I no longer work at Acme."]
    with moved.backend.db.read() as tx:
        rows = tx.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        assert {name for (name,) in rows} - {*transfer.COPIED} == {"format_versions", "sessions"}


def test_a_move_beside_a_writer_copies_nothing(cli, sqlite_url, postgres_url, monkeypatch):
    memory, copy = open_memory(sqlite_url), transfer._copy
    memory.remember("I keep bees.")

    def copy_beside_a_write(*arguments):
        memory.remember("I work as a baker.")
        return copy(*arguments)

    monkeypatch.setattr(transfer, "_copy", copy_beside_a_write)
    assert "Stop the programs" in cli.error("move", "-b", sqlite_url, "--to", postgres_url)
    assert open_memory(postgres_url).facts() == []

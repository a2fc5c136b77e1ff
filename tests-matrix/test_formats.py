"""What each format version stored opens, whole, in today's code."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest
from postgres_fixtures import distribute_if_citus
from pydantic import TypeAdapter

from integrations_common import Entry, Memory
from memwell.store import tokens
from memwell.store.migrations import migrations

FORMATS = Path(__file__).parent / "formats"


def as_stored(entry):
    """What the classifier made of a mention may be judged again. Nothing else may change."""
    kept = [(m.fact_id, m.start, m.end, m.status, m.superseded_by) for m in entry.mentions or ()]
    return replace(entry, mentions=None), kept


def restore(dump, url):
    """Load a dump of the schema `memwell` into the schema that the URL names."""
    statements = dump.read_text(encoding="utf-8").replace("CREATE SCHEMA memwell;", "")
    with psycopg.connect(url) as connection:
        [(schema,)] = connection.execute("SELECT current_schema()")
        connection.execute(
            re.sub(r"\b(TABLE|ONLY|INTO|ON) memwell\.", rf"\1 {schema}.", statements)
        )
    distribute_if_citus(url)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.parametrize("version", range(1, len(migrations("")) + 1))
def test_a_sample_opens_whole(version, database, tmp_path, request):
    sample = shutil.copytree(FORMATS / f"v{version}", tmp_path / "sample")
    url = f"sqlite:///{sample}/memory.db"
    if database == "postgres":
        url = request.getfixturevalue("bare_postgres_url")
        restore(sample / "postgres.sql", url)
    expected = json.loads((sample / f"{database}.json").read_text(encoding="utf-8"))

    def opened(user_id, **options):
        memory = Memory(user_id, url, on_error="raise", recall_timeout=60, **options)
        memory.flush()
        return memory

    alice, acme = opened("alice"), opened("alice", tenant_id="acme")
    for name, memory in (("alice", alice), ("acme", acme)):
        stored = TypeAdapter(list[Entry]).validate_python(expected[name])
        assert list(map(as_stored, memory.export())) == list(map(as_stored, stored))
    assert "My bike is teal" in [scene.title for scene in alice.scenes()]  # an LLM's
    assert [token.label for token in tokens.listed(alice.backend.db)] == ["sample"]

    # The stored keywords and vectors still mean what they meant.
    assert alice.recall("陶艺")[0].turn_id == "t5"
    assert acme.recall("Any food intolerances?")[0].turn_id == "t1"
    alice.remember("My bike is teal!")
    alice.flush()
    assert [fact.mentions for fact in alice.facts() if "teal" in fact.text] == [2]

    if version >= 2:
        assert "cheque" not in repr(opened("alice", tenant_id="acme", namespace="other").facts())
        assert alice.backend.last_erasure(opened("dave").scope)

    # Work that was left undone is finished.
    assert [fact.text for fact in opened("bob").facts()] == ["I keep bees."]
    if database == "sqlite":  # Postgres's outbox is a file of each client's
        assert [fact.text for fact in opened("carol").facts()] == ["I play the oboe."]
    assert alice.backend.status()["problems"] == []

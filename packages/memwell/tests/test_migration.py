"""Stores of format version 1. tests-matrix/test_formats.py opens samples that it really wrote."""

import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
from engine_helpers import bytes_in, open_memory, python, texts
from postgres_fixtures import distribute_if_citus

from integrations_common import ConfigurationError
from integrations_common._policy.shared_state import close_all
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Scope
from memwell.connect import database
from memwell.models.minilm import MiniLM
from memwell.recall.index.terms import keywords
from memwell.store import postgres_setup, sqlite
from memwell.store.migrations import migrations

OWNER = seed("u1", None)
SAID = [f"Zquilbert {number} " + "so " * (number % 7 * 90) for number in range(300)]
INSERT = (
    "INSERT INTO entries VALUES "
    "(?, ?, 1, ?, 0, 'turn', 'c1', ?, ?, 'tool', NULL, 0, 0, 'print', NULL, ?, NULL, NULL, ?)"
)


@pytest.fixture(params=["sqlite", "bare_postgres"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


def fill_version_1(url, monkeypatch, said=SAID, model="model", role="tool"):
    with monkeypatch.context() as patch:
        for module in (sqlite, postgres_setup):
            patch.setattr(module, "migrations", lambda blob: migrations(blob)[:1])
        db = database(url)
        with db.write() as tx:
            user = (OWNER, Scope("u1").key, len(said), model)
            tx.execute("INSERT INTO users VALUES (?, ?, 'epoch', ?, 0, 0, ?)", user)
            rows = [
                (OWNER, n + 1, seed(OWNER, "c1", str(n)), n, str(n), keywords(text), text)
                for n, text in enumerate(said)
            ]
            tx.executemany(INSERT.replace("tool", role), rows)
        db.close()
    close_all()
    distribute_if_citus(url)


def test_a_migration_that_is_killed_half_way_is_done_again(url, monkeypatch):
    fill_version_1(url, monkeypatch)
    code = """
        from memwell.store import migrations
        class Fatal(tuple):
            def __iter__(self):
                os.kill(os.getpid(), 9)
        migrations._INDEXES = Fatal()
        Memory('u1', url)
    """
    assert subprocess.run(python(code, url)).returncode == -signal.SIGKILL
    assert texts(open_memory(url).history("c1")) == SAID


def test_a_migration_with_no_room_says_so_and_changes_nothing(sqlite_url, tmp_path, monkeypatch):
    fill_version_1(sqlite_url, monkeypatch)
    before = (tmp_path / "memory.db").read_bytes()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=len(before)))
    with pytest.raises(ConfigurationError, match="MB of free disk"):
        open_memory(sqlite_url)
    assert (tmp_path / "memory.db").read_bytes() == before


def test_no_copy_that_version_1_left_survives_an_erase(sqlite_url, tmp_path, monkeypatch):
    fill_version_1(sqlite_url, monkeypatch)
    with closing(sqlite3.connect(tmp_path / "memory.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA secure_delete = OFF")  # the default of most builds
        connection.execute("UPDATE entries SET vectors = zeroblob(600)")
        connection.execute(
            "CREATE TABLE moved AS SELECT a.* FROM entries a, (VALUES (1), (2), (3))"
        )
        connection.execute("DROP TABLE moved")
    assert bytes_in(tmp_path).count(b"zquilbert") > 2 * len(SAID)
    open_memory(sqlite_url).erase()
    assert b"zquilbert" not in bytes_in(tmp_path)


def test_a_process_of_version_1_cannot_write_turns_that_would_not_show(postgres_url):
    open_memory(postgres_url)
    refused = pytest.raises(psycopg.IntegrityError, match="upgrade_memwell")
    with psycopg.connect(postgres_url) as connection, refused:
        connection.execute(INSERT.replace("?", "%s"), (OWNER, 1, "id", 0, "t", b"", "Hello"))


def test_foreign_turns_get_new_vectors_from_the_multilingual_model(url, monkeypatch, multilingual):
    told = ["我在高中教化学已经九年了。", "I drive a grey Corolla."]
    fill_version_1(url, monkeypatch, told, MiniLM.name, "user")
    memory = open_memory(url)
    memory.flush()
    assert texts(memory.recall("Where do I teach?"))[:1] == told[:1]

"""Where the data goes, and what happens when that place is wrong."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from engine_helpers import open_memory, run, say, texts

from integrations_common import ConfigurationError, Memory
from integrations_common._policy.shared_state import close_all
from memwell.store import sqlite


def refused(url, cause):
    with pytest.raises(ConfigurationError, match=cause):
        Memory("u1", url)


def test_the_default_is_a_private_file_in_the_data_folder(private_home, monkeypatch, sqlite_url):
    Memory("u1").remember("My bike is teal.")
    assert (private_home / "memory.db").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("MEMWELL_URL", sqlite_url)
    assert Memory("u1").facts() == []


def test_a_path_is_taken_as_it_is_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = Memory("u1", "sqlite:///new folder/50% #1?.db")
    assert Memory("u2", f"sqlite:///{tmp_path}/new folder/50% #1?.db").backend is first.backend
    assert (tmp_path / "new folder/50% #1?.db").is_file()


@pytest.mark.parametrize("url", ["sqlite://", "sqlite://memory.db", "sqlite:///:memory:"])
def test_a_url_must_name_a_file(url):
    refused(url, "names a file")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b"Dear diary, " * 500), "corrupt"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "corrupt"),
        (lambda path: execute(path, "PRAGMA user_version = 99"), "newer version"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "another program's"),
    ],
)
def test_a_wrong_file_is_named_and_left_untouched(sqlite_url, tmp_path, damage, cause):
    say(open_memory(sqlite_url), "Hello")
    close_all()
    damage(tmp_path / "memory.db")
    before = (tmp_path / "memory.db").read_bytes()
    refused(sqlite_url, cause)
    assert (tmp_path / "memory.db").read_bytes() == before


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(statement)


def test_a_place_that_cannot_hold_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    refused(f"sqlite:///{tmp_path}", "is a folder")
    refused(f"sqlite:///{tmp_path}/file/memory.db", "not writable")


def test_a_read_only_folder_is_named_and_loses_nothing():
    # Not under tmp_path, which only its owner may enter: root must give up its rights to see this.
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/memory.db"
        said = say(open_memory(url), "Hello")
        close_all()
        Path(folder).chmod(0o555)
        code = """
            import huggingface_hub.constants  # while it still may
            import memwell.connect, memwell.engine.backend
            os.geteuid() or os.setuid(65534)
            try: memwell.connect.connect(url)
            except ConfigurationError as error: print(error)
        """
        assert "not writable" in run(code, url).stdout
        Path(folder).chmod(0o700)
        assert open_memory(url).history("c1") == said
        close_all()


def test_a_full_disk_raises_and_loses_nothing_that_was_acknowledged(sqlite_url):
    code = """
        import resource, signal
        memory = Memory('u1', url, on_error='raise')
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, most))
        try:
            for n in range(1000):
                memory.record([Turn('user', f'Step {n} ' * 500, str(n))], 'c1')
        except BackendUnavailable:
            print(n)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        memory.record([Turn('user', 'There is room again', 'last')], 'c1')
    """
    acknowledged = int(run(code, sqlite_url).stdout)
    memory = open_memory(sqlite_url)
    memory.flush()
    assert [turn.id for turn in memory.history("c1")] == [*map(str, range(acknowledged)), "last"]
    assert memory.backend.status()["problems"] == []


def test_a_start_on_a_full_disk_names_the_cause_and_recovers(sqlite_url):
    said = say(open_memory(sqlite_url), "Hello")
    close_all()
    code = """
        import resource, shutil, signal, types
        import memwell.engine.backend  # now, since importing may write files
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, most))
        shutil.disk_usage = lambda _: types.SimpleNamespace(free=0)
        try:
            Memory('u1', url)
        except ConfigurationError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        print(Memory('u1', url).history('c1')[0].text)
    """
    problem, text = run(code, sqlite_url).stdout.splitlines()
    assert "the disk is full" in problem and text == said[0].text


def test_commits_ask_for_the_sync_that_macos_needs(sqlite_url):
    with open_memory(sqlite_url).backend.db.write() as tx:
        names = ("synchronous", "fullfsync", "checkpoint_fullfsync")
        assert [tx.execute(f"PRAGMA {name}").fetchone()[0] for name in names] == [2, 1, 1]


def test_a_file_that_was_deleted_starts_afresh(tmp_path):
    url = f"sqlite:///{tmp_path}/data/memory.db"
    say(open_memory(url), "My bike is teal.")
    assert open_memory(url).recall("bike")
    shutil.rmtree(tmp_path / "data")
    assert open_memory(url).recall("bike") == []


def test_nothing_is_written_in_the_home_or_working_folder(sqlite_url, tmp_path, model_folder):
    home = tmp_path / "home"
    home.mkdir()
    environment = {"HOME": str(home), "MEMWELL_MODEL_DIR": str(model_folder), "PATH": os.defpath}
    code = "m = Memory('u1', url, facts_only=True); m.record([Turn('user', 'I keep bees.')])"
    done = run(f"{code}; m.flush(); assert m.facts()", sqlite_url, env=environment, cwd=home)
    assert (list(home.iterdir()), done.stdout, done.stderr) == ([], "", "")


def test_a_migration_applies_whole_or_not_at_all(sqlite_url, monkeypatch):
    say(open_memory(sqlite_url), "Hello")
    released = sqlite.migrations("BLOB")
    for statements in (["CREATE TABLE extra (x)", "NOT SQL"], ["CREATE TABLE extra (x)"]):
        close_all()
        monkeypatch.setattr(sqlite, "migrations", lambda _, s=statements: (*released, s))
        if "NOT SQL" in statements:
            refused(sqlite_url, "syntax error")
    assert texts(open_memory(sqlite_url).history("c1")) == ["Hello"]


def test_postgres_keeps_to_its_schema_and_refuses_a_newer_one(postgres):
    postgres_url = postgres.new_database()
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("CREATE TABLE users (name TEXT)")
        say(open_memory(postgres_url), "Hello")
        connection.execute("INSERT INTO memwell.format_versions VALUES (99)")
    close_all()
    refused(postgres_url, "newer version")


def test_a_postgres_error_names_the_cause_and_not_the_password(postgres):
    url = f"postgresql://memwell:hunter22@127.0.0.1:{postgres.port}/missing"
    with pytest.raises(ConfigurationError, match="does not exist") as raised:
        Memory("u1", url)
    assert "hunter22" not in str(raised.value)

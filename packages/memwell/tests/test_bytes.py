"""What is deleted leaves a SQLite file's bytes, at a cost that does not grow with the file."""

import random
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from engine_helpers import bytes_in, open_memory, say

from integrations_common import Turn
from integrations_common.contract.types import Batch, Scope
from memwell.engine import deletion, erasing
from memwell.engine.writes import Writes
from memwell.store import entries, mentions, summaries, users
from memwell.store.migrations import TABLES
from memwell.store.schema import EMBED
from memwell.store.sqlite import Sqlite
from memwell.store.users import owner_of

MARK = re.compile(rb"zq\w\d{6}")


def erase(db, scope):
    erasing.erase(db, scope)
    db.scrub()


def marks_in_rows(db):
    with db.read() as tx:
        rows = [tx.execute(f"SELECT * FROM {table.name}").fetchall() for table in TABLES]
    return set(MARK.findall(repr(rows).encode()))


@pytest.mark.parametrize("seed", range(3))
def test_the_file_holds_exactly_the_text_that_its_rows_hold(tmp_path, seed):
    """Each value has its own mark, and rows are written, changed and deleted in random order."""
    db, chance = Sqlite(tmp_path / "memory.db"), random.Random(seed)
    writes, numbers = Writes(db, "model", with_llm=False), iter(range(100_000, 999_999))

    def marked(kind, most=0):
        return f"zq{kind}{next(numbers)}" + " so" * chance.randint(0, most)

    scopes = [Scope(marked("u"), marked("t")) for _ in range(6)]
    for step in range(150):
        scope = chance.choice(scopes)
        owner = owner_of(scope)
        lengths = chance.choices([30, 300, 3000], [20, 5, 1], k=12)
        turns = [
            Turn("user", marked("w", most), marked("i"), marked("s"), metadata={"k": marked("m")})
            for most in lengths
        ]
        writes.record(scope, Batch(marked("c"), tuple(turns), datetime.now(UTC)))
        with db.write() as tx:
            user = users.lock(tx, owner)
            living = [entry for entry in entries.page(tx, owner, 0, 10_000) if entry.text]
            for entry in chance.sample(living, 8):
                entries.finish(tx, user, entry.n, EMBED, vectors=marked("v", 200).encode())
                span = mentions.span_of(entry, 0, 9, None)
                mentions.save(tx, user, [span._replace(traits=marked("f", 100).encode())])
                summaries.save(tx, user, {f"title:{entry.n % 5}": marked("l", 20)})
            cut, *buried = chance.sample(living, 4)
            entries.change(tx, user, cut.n, text=marked("r", 99), keywords=marked("k").encode())
            for entry in buried:
                deletion.bury(tx, user, entry)
            deletion.conclude(db, tx, user)
        if step % 40 == 39:
            erase(db, scope)
            assert scope.user_id.encode() not in bytes_in(tmp_path)
        if step == 100 and seed:
            before, after = db.vacuum()
            assert after < before
    db.scrub()
    assert set(MARK.findall(bytes_in(tmp_path))) - marks_in_rows(db) == set()
    assert len(marks_in_rows(db)) > 1000
    for scope in scopes:
        erase(db, scope)
    assert MARK.findall(bytes_in(tmp_path)) == []
    assert db.problems() == []


def test_keywords_vectors_and_traits_go_with_their_turn(sqlite_url, tmp_path):
    memory = open_memory(sqlite_url)
    [turn] = say(memory, "My ferret is called Zquilbert.")
    with memory.backend.db.read() as tx:
        query = "SELECT keywords, vectors, traits FROM entries JOIN mentions USING (owner, n)"
        derived = [value.lower() for value in tx.execute(query).fetchone()]
    assert all(value in bytes_in(tmp_path) for value in derived)
    memory.forget(turn.id)
    memory.flush()
    assert not any(value in bytes_in(tmp_path) for value in derived)


def test_erasing_a_small_user_changes_few_pages_of_a_large_file(sqlite_url, tmp_path):
    db = Sqlite(tmp_path / "memory.db")
    writes = Writes(db, "model", with_llm=False)
    for user, text, count in (("small", "Zquilbert " * 500, 1), ("big", "x" * 100_000, 60)):
        turns = tuple(Turn("tool", text, str(n)) for n in range(count))
        writes.record(Scope(user), Batch("c1", turns, datetime.now(UTC)))
    db.close()
    before = (tmp_path / "memory.db").read_bytes()
    erase(db, Scope("small"))
    db.close()
    after = (tmp_path / "memory.db").read_bytes()
    assert b"Zquilbert" in before and b"Zquilbert" not in after
    pages = range(0, len(before), 4096)
    assert sum(before[at : at + 4096] != after[at : at + 4096] for at in pages) < 20


def test_erasing_a_large_user_needs_little_free_disk(tmp_path, monkeypatch):
    db, journal, sizes = Sqlite(tmp_path / "memory.db"), tmp_path / "memory.db-wal", []
    monkeypatch.setattr("memwell.engine.writes.keywords", lambda _: b"keywords")
    turns = tuple(Turn("tool", "Zquilbert " * 5000, str(n)) for n in range(400))
    Writes(db, "model", with_llm=False).record(Scope("big"), Batch("c1", turns, datetime.now(UTC)))
    db.close()
    before, write = (tmp_path / "memory.db").stat().st_size, db.write

    def watched():
        sizes.append(journal.stat().st_size if journal.exists() else 0)
        return write()

    monkeypatch.setattr(db, "write", watched)
    erase(db, Scope("big"))
    assert max(sizes) + (tmp_path / "memory.db").stat().st_size - before < 2 * 2**20 < before / 9
    assert b"zquilbert" not in bytes_in(tmp_path)


def test_a_copy_made_by_another_program_can_be_erased_from_too(sqlite_url, tmp_path):
    say(open_memory(sqlite_url), "Zquilbert", *["so " * 300] * 30, role="tool", flush=False)
    (tmp_path / "copy").mkdir()
    with closing(sqlite3.connect(tmp_path / "memory.db")) as connection:
        connection.execute("PRAGMA secure_delete = OFF")  # the default of most builds
        connection.execute("VACUUM INTO ?", (str(tmp_path / "copy/memory.db"),))
    open_memory(f"sqlite:///{tmp_path}/copy/memory.db").erase()
    assert b"zquilbert" not in bytes_in(tmp_path / "copy")

"""An index that is loaded from packs equals one that is loaded row by row."""

import random
import re
from datetime import UTC, datetime

import numpy as np
import pytest
from engine_helpers import bytes_in, open_memory, say, texts

from integrations_common import Turn
from integrations_common._policy.shared_state import close_all
from integrations_common.contract.types import Batch, Scope
from integrations_common.testing.fixtures import eventually
from memwell.background.packing import pack_next
from memwell.connect import database
from memwell.engine import deletion, erasing
from memwell.engine.writes import Writes
from memwell.recall.index import terms, vectors
from memwell.recall.index.entries import Entries
from memwell.recall.index.ragged import Ragged, Trimmed
from memwell.recall.user_index import UserIndex
from memwell.store import entries, packs, users

SCOPE = Scope("u1")
OWNER = users.owner_of(SCOPE)
WORDS = ["kayak", "oboe", "ferret", "tea", "Porto", "ladder", "bees", "roof"]
MARK = re.compile(rb"zq\w\d{6}")


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    monkeypatch.setattr(packs, "ENTRIES_A_PACK", 8)


def stored_vectors(chance, mark=""):
    ids = chance.randbytes(2 * chance.randrange(65)).ljust(128, b"\0")
    parts = chance.choice([bytes(196), chance.randbytes(196)])
    values = chance.randbytes(384 - len(mark)) + mark.encode()
    return vectors.HEADER.pack(1, 64, chance.randint(1, 999)) + ids + parts + values


def change_at_random(db, chance, mark):
    """Record some turns, then embed most of those that wait, edit one and delete one."""

    def text():
        return " ".join(chance.choices(WORDS, k=chance.randint(1, 6)))

    speakers = [None, "Ada", mark("s")]
    turns = tuple(Turn("user", text(), mark("i"), chance.choice(speakers)) for _ in range(7))
    batch = Batch(chance.choice("abc"), turns, datetime.now(UTC))
    Writes(db, "model", with_llm=False).record(SCOPE, batch)
    with db.write() as tx:
        user = users.lock(tx, OWNER)
        for entry in entries.to_do(tx, OWNER, 3, chance.randint(4, 20)):
            made = chance.choice([None, *[stored_vectors(chance, mark("v"))] * 5])
            entries.finish(tx, user, entry.n, 1, vectors=made)
            entries.finish(tx, user, entry.n, 2, fact=chance.choice([None, None, "x", "y"]))
        living = [entry for entry in entries.page(tx, OWNER, 0, 999) if entry.text]
        edited, buried = chance.sample(living, 2)
        new = {"keywords": terms.keywords(text()), "vectors": stored_vectors(chance, mark("v"))}
        entries.change(tx, user, edited.n, **new)
        deletion.bury(tx, user, buried)
        deletion.conclude(db, tx, user)


def marker():
    numbers = iter(range(100_000, 999_999))
    return lambda kind: f"zq{kind}{next(numbers)}"


def pack_all(db):
    while pack_next(db, OWNER):
        pass
    with db.read() as tx:
        return packs.read(tx, OWNER)


def contents(index):
    """All that a search reads of the living entries."""
    slots, stored = index.alive[: index.size].nonzero()[0], index.embeddings
    plain = ("n", "role", "at", "length", "traits", "before", "after", "digest")
    arrays = [getattr(index, name)[slots] for name in plain]
    arrays += [each[slots][:, None] == each[slots] for each in (index.conversation, index.group)]
    arrays += [index.speaker[slots][:, None] == index.speaker[slots]]
    arrays += [stored.scale[slots], stored.values[slots], stored.mean(slots[:0])]
    arrays += [stored.tokens.take(slots), stored.sentences.take(slots)]
    wanted = [terms.analyse(word).terms[0] for word in WORDS]
    return [each.tolist() for each in (*arrays, *index.postings.find(wanted, index.alive))]


def test_packs_follow_every_change(url):
    db, chance, mark, kept = database(url), random.Random(0), marker(), UserIndex()
    for step in range(24):
        change_at_random(db, chance, mark)
        if step % 3:
            pack_all(db)
        loaded, by_row = UserIndex(), Entries()
        with db.read() as tx:
            for index in (kept, loaded):
                index.catch_up(tx, users.find(tx, OWNER), "model")
            by_row.apply(entries.changed_since(tx, OWNER, 0, vectors=True))
        assert contents(loaded.index.entries) == contents(by_row) == contents(kept.index.entries)
    assert len(packs.gaps(list(found := pack_all(db)))) == 1 and len(found) > 15
    db.close()


@pytest.mark.parametrize("seed", range(2))
def test_a_deleted_pack_leaves_no_byte(sqlite_url, tmp_path, seed):
    db, chance, mark = database(sqlite_url), random.Random(seed), marker()
    for _ in range(80):
        change_at_random(db, chance, mark)
        packed = set(MARK.findall(b"".join(pack_all(db).values())))
    db.scrub()
    with db.read() as tx:
        rows = tx.execute(
            "SELECT CAST(turn_id || coalesce(speaker, '') AS BLOB), vectors FROM entries"
        )
        held = set(MARK.findall(b" ".join(value or b"" for row in rows for value in row)))
    assert len(packed) > 300 and packed <= held and set(MARK.findall(bytes_in(tmp_path))) == held
    erasing.erase(db, SCOPE)
    db.scrub()
    assert MARK.findall(bytes_in(tmp_path)) == []


def test_background_work_packs_a_history_and_packs_it_again_after_a_deletion(url):
    memory = open_memory(url)
    turns = say(memory, "My kayak is orange.", *[f"Step {n} is done." for n in range(19)])

    def stretches():
        with memory.backend.db.read() as tx:
            return [each.last for each in packs.read(tx, OWNER)]

    eventually(lambda: stretches() == [8, 16])
    memory.forget(turns[3].id)
    eventually(lambda: stretches() == [8, 16])
    close_all()
    assert texts(open_memory(url).recall("What colour is my boat?"))[0] == turns[0].text
    assert turns[3].text not in texts(open_memory(url).recall(turns[3].text, 30))


def test_long_turns_fill_a_pack_sooner(sqlite_url, monkeypatch):
    text = " ".join(WORDS)
    monkeypatch.setattr(packs, "_KEYWORD_BYTES", len(terms.keywords(text)) + 1)
    memory = open_memory(sqlite_url)
    say(memory, *[text] * 4, role="tool")
    assert [each.last for each in pack_all(memory.backend.db)] == [2, 4]


def test_ragged_rows_read_like_a_matrix_and_give_their_room_back():
    chance, ragged, plain = np.random.default_rng(0), Ragged(50, 6, np.uint16), np.zeros((50, 6))
    for _ in range(300):
        slots = np.sort(chance.choice(50, 4, replace=False))
        rows = (chance.integers(0, 600, (4, 6)) * (chance.random((4, 6)) < 0.5)).astype(np.uint16)
        ragged.clear(slots)
        ragged.put(slots, [Trimmed.of(rows.view(np.uint8))])
        plain[slots] = rows
        assert (ragged.take(np.arange(50)) == plain).all()
    assert ragged.nbytes < 1200

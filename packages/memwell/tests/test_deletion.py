import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from engine_helpers import bytes_in, everything, open_memory, run, say, texts

from integrations_common import BackendUnavailable, InvalidInput, Turn
from integrations_common._runtime import sqlite
from integrations_common.testing.fixtures import eventually
from memwell.facts import distilling

FERRET = "My ferret is called Zquilbert."


def test_forgetting_a_fact_blanks_each_mention_and_no_other_sentence(memory):
    said = say(memory, f"Hello. {FERRET} I work as a baker. Any tips?", FERRET)
    ferret, baker = memory.facts()
    assert "Zquilbert" in everything(memory, "Zquilbert")
    assert memory.forget(ferret.id)
    assert memory.record(said, "c1") == 0
    memory.flush()
    assert "Zquilbert" not in everything(memory, "my ferret Zquilbert")
    assert texts(memory.history("c1")) == ["Hello. I work as a baker. Any tips?"]
    assert memory.facts() == [baker]
    assert memory.forget(baker.id)
    assert texts(memory.history("c1")) == ["Hello. Any tips?"]
    assert not memory.forget(baker.id)


def test_forgetting_a_turn_leaves_the_facts_other_mentions(memory):
    first, second = say(memory, f"Hello. {FERRET}", f"Again: hello. {FERRET}")
    assert memory.forget(first.id)
    assert [(fact.turn_id, fact.mentions) for fact in memory.facts()] == [(second.id, 1)]


def test_a_turn_id_that_two_conversations_use_needs_the_conversation(memory):
    for conversation_id in ("a", "b"):
        memory.record([Turn("user", "Hello", "t1")], conversation_id)
    with pytest.raises(InvalidInput, match="Pass conversation_id"):
        memory.forget("t1")
    assert memory.forget("t1", "a")
    assert [conversation.id for conversation in memory.conversations()] == ["b"]


def test_a_note_is_forgotten_by_its_id_after_merging_and_can_be_told_again(memory):
    say(memory, FERRET)
    note = memory.remember(FERRET)
    memory.flush()
    assert len(memory.facts()) == 1
    assert memory.forget(note.id)
    assert "Zquilbert" not in everything(memory, "Zquilbert")
    memory.remember(FERRET)
    assert texts(memory.facts()) == [FERRET]


def test_forgetting_an_update_revives_the_fact_before_also_in_a_copy(memory, url):
    say(memory, "I live in Porto.", "I moved to Ghent.")
    memory.forget(memory.facts()[0].id)
    copy = open_memory(url, "copy")
    copy.restore(memory.export())
    copy.flush()
    assert texts(memory.facts()) == texts(copy.facts()) == ["I live in Porto."]


def test_an_older_export_brings_nothing_back(memory):
    say(memory, FERRET)
    memory.remember("My bike is teal.")
    backup = list(memory.export())
    for fact in memory.facts():
        memory.forget(fact.id)
    assert memory.restore(backup) == 0
    assert memory.facts() == []


def test_erase_takes_everything_however_much(memory, url):
    for number in range(1250):
        memory.remember(f"Note {number}: crate {number} holds {number * 7} bolts.")
    for conversation_id in "abc":
        say(memory, *(f"Step {n}" for n in range(100)), conversation_id=conversation_id)
    assert len(memory.facts()) == 1250
    memory.erase()
    memory.backend.close()
    assert everything(open_memory(url), "crate bolts") == everything(open_memory(url, "new"), "x")


@pytest.mark.parametrize("how", ["forget", "erase"])
def test_deleted_text_leaves_the_files_bytes(sqlite_url, tmp_path, how):
    memory, other = open_memory(sqlite_url), open_memory(sqlite_url, "u2")
    say(other, *(f"Filler {number} " * 40 for number in range(50)))
    say(memory, FERRET, "A long story about Zquilbert follows: " + "and so on " * 2000)
    assert b"zquilbert" in bytes_in(tmp_path)
    if how == "erase":
        memory.erase()
    else:
        for hit in memory.recall("Zquilbert"):
            memory.forget(hit.id)
        memory.flush()
    assert b"zquilbert" not in bytes_in(tmp_path)
    assert len(other.history("c1")) == 50


def test_a_scrub_that_a_reader_blocks_is_reported_and_made_up(sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_SCRUB_SECONDS", 0.1)
    memory = open_memory(sqlite_url)
    say(memory, FERRET)
    reader = sqlite3.connect(tmp_path / "memory.db", isolation_level=None)
    reader.execute("BEGIN").execute("SELECT count(*) FROM entries").fetchall()
    with pytest.raises(BackendUnavailable, match="another program is reading"):
        memory.erase()
    say(open_memory(sqlite_url, "u2"), "Hello")  # another user's flush is not held up
    reader.close()
    memory.flush()
    assert b"zquilbert" not in bytes_in(tmp_path)


def test_another_process_sees_deletions_at_once(memory, url):
    say(memory, FERRET, "My bike is teal.")
    assert "Zquilbert" in everything(memory, "Zquilbert")
    run("Memory('u1', url).forget(sys.argv[2])", url, memory.facts()[0].id)
    assert "Zquilbert" not in everything(memory, "Zquilbert")
    # The new user's numbers overtake the old one's, so only the epoch can tell them apart.
    again = "m.record([Turn('user', f'Step {n}', str(n)) for n in range(50)])"
    run(f"m = Memory('u1', url); m.erase(); {again}", url)
    assert "teal" not in everything(memory, "teal bike")
    assert memory.recall("step")


@pytest.mark.parametrize("how", ["forget", "erase"])
def test_work_in_progress_cannot_commit_after_a_deletion(memory, url, monkeypatch, how):
    reading, deleted = threading.Event(), threading.Event()
    findings = distilling.findings

    def held_up(*given):
        reading.set()
        assert deleted.wait(60)
        return findings(*given)

    monkeypatch.setattr(distilling, "findings", held_up)
    [turn] = say(memory, FERRET, flush=False)
    assert reading.wait(60)
    call = "erase()" if how == "erase" else f"forget('{turn.id}')"
    run(f"m = Memory('u1', url); m.{call}; m.record([Turn('user', 'Hello')], 'c1')", url)
    deleted.set()
    memory.flush()
    assert "Zquilbert" not in everything(memory, "Zquilbert")


def test_writers_outwait_a_scrub(sqlite_url):
    memory = open_memory(sqlite_url)
    with ThreadPoolExecutor() as pool:
        erasing = pool.submit(
            run, "m = Memory('u2', url)\nfor _ in range(20): m.remember('x'); m.erase()", sqlite_url
        )
        said = []
        eventually(lambda: said.extend(say(memory, "Hello", flush=False)) or erasing.done(), 100)
        erasing.result()
    assert memory.history("c1") == said


def test_a_newer_export_carries_its_deletions_to_an_older_copy(memory, url):
    say(memory, FERRET)
    copy = open_memory(url, "copy")
    copy.restore(memory.export())
    memory.forget(memory.facts()[0].id)
    copy.restore(memory.export())
    assert "Zquilbert" not in everything(copy, "Zquilbert")

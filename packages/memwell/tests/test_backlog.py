"""A backlog uses the idle cores, and its result does not depend on how many worked."""

import threading
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from engine_helpers import open_memory

from integrations_common import Turn
from integrations_common.contract.types import Batch, Scope
from integrations_common.testing.fixtures import eventually
from memwell.background import indexing, parallel
from memwell.connect import database
from memwell.engine.writes import Writes
from memwell.recall.foreground import Foreground
from memwell.store import entries
from memwell.store.cache import UserCache
from memwell.store.schema import EMBED
from memwell.store.users import owner_of


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(parallel, "cores", lambda: 4)


def threads_used(count, foreground):
    def work(_):
        time.sleep(0.002)
        return threading.get_ident()

    return len(set(parallel.map_for(60, work, range(count), foreground)))


def test_a_backlog_is_worked_on_by_every_core_and_comes_back_in_order():
    together = threading.Barrier(4)

    def work(number):
        if number < 4:
            together.wait(30)
        return number * number

    assert list(parallel.map_for(60, work, range(40), Foreground())) == [n * n for n in range(40)]


def test_the_other_cores_work_ahead_while_a_result_is_used():
    done = []
    results = parallel.map_for(
        60, lambda n: time.sleep(0.002) or done.append(n), range(40), Foreground()
    )
    next(results)
    eventually(lambda: len(done) == 40)


def test_a_live_chat_takes_one_thread_and_so_does_a_backlog_beside_a_recall():
    foreground = Foreground()
    assert threads_used(15, foreground) == 1
    with foreground:
        assert threads_used(40, foreground) == 1


def test_the_store_is_the_same_however_many_cores_worked(tmp_path, monkeypatch):
    said = ["I live in {}.", "Is {} worth a visit?", "I moved to {}.", "My sister works in {}."]
    places = ["Porto", "Ghent", "Oslo", "Lima", "Kyoto", "Perth", "Quito", "Turin", "Cork", "Graz"]
    turns = [
        Turn("user", text.format(place), f"{day}-{hour}", at=f"2024-01-{day + 10}T0{hour}:00")
        for day, place in enumerate(places)
        for hour, text in enumerate(said)
    ]
    threads, embed = set(), indexing._embed
    monkeypatch.setattr(
        indexing, "_embed", lambda *a: threads.add(threading.get_ident()) or embed(*a)
    )

    def outcome(cores):
        monkeypatch.setattr(parallel, "cores", lambda: cores)
        threads.clear()
        memory = open_memory(f"sqlite:///{tmp_path}/{cores}.db")
        memory.record(turns)
        memory.flush()
        assert (len(threads) > 1) == (cores > 1) and memory.facts()
        return list(memory.export()), memory.search("Where do I live?", now=turns[-1].at)

    assert outcome(1) == outcome(4)


def test_when_time_is_up_the_first_items_are_done():
    done = list(parallel.map_for(0, lambda n: time.sleep(0.01) or n, range(40), Foreground()))
    assert 1 <= len(done) <= 4 and done == list(range(len(done)))


def test_a_failure_on_any_thread_is_raised():
    with pytest.raises(ZeroDivisionError):
        list(parallel.map_for(60, lambda n: 1 / (n - 20), range(40), Foreground()))


def test_looking_for_work_reads_no_finished_entry(sqlite_url):
    db, scope, steps = database(sqlite_url), Scope("u1"), []
    turns = tuple(Turn("tool", "Done.", str(n)) for n in range(2000))
    Writes(db, "model", with_llm=False).record(scope, Batch("c1", turns, datetime.now(UTC)))
    with db.write() as tx:
        tx.execute("UPDATE entries_rows SET todo = 0 WHERE n < 2000")
        tx.set_progress_handler(lambda: steps.append(1), 100)
        assert [entry.n for entry in entries.to_do(tx, owner_of(scope), EMBED, 32)] == [2000]
        assert entries.count_to_do(tx, owner_of(scope), EMBED, 2000) == 1
    assert len(steps) < 10


def test_what_background_work_keeps_pushes_out_no_index(monkeypatch):
    monkeypatch.setenv("MEMWELL_INDEX_MB", "8")
    cache, index = UserCache(), SimpleNamespace(nbytes=2**20)
    cache.put("u1", "index", index)
    for number in range(20):
        cache.for_background().put(f"u{number}", "facts", SimpleNamespace(nbytes=2**20))
    assert cache.take("u1", "index") is index
    cache.drop("u19")
    assert cache.for_background().take("u19", "facts") is None

"""Background work is fair between users, and bounded for any legal turn."""

import threading
import time
import tracemalloc
import unicodedata

import pytest
from engine_helpers import open_memory, say, texts
from hostile_texts import UNITS, mixed, repeated

from integrations_common import BackendUnavailable, Turn
from integrations_common.contract.limits import TURN_BYTES
from integrations_common.contract.types import Scope
from integrations_common.testing.fixtures import eventually
from memwell.background.fair_queue import FairQueue
from memwell.background.indexing import Indexing
from memwell.recall.index.terms import keywords
from memwell.store.users import owner_of
from memwell.text.normal import normalized
from memwell.text.words import content_words


@pytest.fixture
def runs(monkeypatch):
    """Lists whose work was run. `before[user]` is called first, in each of that user's runs."""

    class Runs(list):
        before = {}  # noqa: RUF012

    seen, run = Runs(), Indexing.run

    def watched(self, owner):
        seen.append(owner)
        for user_id, act in seen.before.items():
            if owner_of(Scope(user_id)) == owner:
                return act() or run(self, owner)
        return run(self, owner)

    monkeypatch.setattr(Indexing, "run", watched)
    return seen


@pytest.mark.expects_faults
def test_one_user_s_failing_work_does_not_pause_another_s(sqlite_url, runs):
    def fail():
        raise ValueError("a damaged row")

    runs.before["damaged"] = fail
    damaged, healthy = open_memory(sqlite_url, "damaged"), open_memory(sqlite_url)
    say(damaged, "Hello", flush=False)
    for _ in range(8):  # each failure doubles the pause, up to a minute
        with pytest.raises(BackendUnavailable, match="a damaged row"):
            damaged.flush()
    say(healthy, "I keep bees.", flush=False)
    eventually(lambda: not healthy.backend.pending(healthy.scope))


def test_one_user_s_endless_run_does_not_hold_up_another_s(sqlite_url, runs):
    released = threading.Event()
    runs.before["slow"] = lambda: released.wait(60) and None
    say(open_memory(sqlite_url, "slow"), "Hello", flush=False)
    eventually(lambda: runs)
    healthy = open_memory(sqlite_url)
    try:
        say(healthy, "I keep bees.", flush=False)
        eventually(lambda: not healthy.backend.pending(healthy.scope))
    finally:
        released.set()


def test_a_quiet_user_goes_before_the_backlogs(sqlite_url, runs):
    for number in range(40):
        runs.before[f"busy{number}"] = lambda: time.sleep(0.05) or True  # there is always more
        say(open_memory(sqlite_url, f"busy{number}"), *["Hello"] * 20, flush=False)
    quiet = open_memory(sqlite_url, "quiet")
    say(quiet, "I keep bees.", flush=False)
    start = len(runs)
    eventually(lambda: owner_of(quiet.scope) in runs)
    assert runs.index(owner_of(quiet.scope)) - start <= 3


def test_a_backlog_does_not_starve():
    queue, order = FairQueue(), []
    for owner in ("long", "a", "b"):
        queue.add(owner)
    for _ in range(40):
        for owner in list(queue.unsized):
            queue.sized(owner, is_long=owner == "long")
        order.append(queue.take(["a"]))
        queue.finished(order[-1], claimed=True, more=True, failed=False)
    assert order.count("long") == 10 and order.count("a") > order.count("b") >= 8


def test_a_turn_with_relayed_none_blocks_nothing(sqlite_url):
    memory = open_memory(sqlite_url, facts_only=True)
    memory.record([Turn("user", "I keep bees.", relayed=None)])
    assert texts(memory.facts()) == ["I keep bees."]


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_ordinary_text_is_normalised_as_unicode_says(form):
    text = "Tie\u0302\u0301ng Việt, 한국어 ｶﾞｷﾞ ﬁn ½ ㌔ محمد ﷺ नमस्ते דָּבָר.\n" * 200
    assert normalized(form, text) == unicodedata.normalize(form, text)


def hostile(size):
    return {name: repeated(unit, size) for name, unit in UNITS.items()} | {
        f"mixture {seed}": mixed(seed, size) for seed in range(4)
    }


def test_the_text_functions_take_memory_in_proportion():
    for name, text in hostile(8000).items():
        tracemalloc.start()
        keywords(text), content_words(text)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 200 * 8000, name


@pytest.mark.parametrize(
    ("size", "seconds", "which"),
    [
        (200_000, 5, ("combining marks", "a long ligature", "mixture 0", "mixture 1")),
        pytest.param(TURN_BYTES, 100, (), marks=pytest.mark.slow),
    ],
)
@pytest.mark.timeout(3600)
def test_no_legal_turn_takes_long(sqlite_url, size, seconds, which):
    """The limit is on CPU time, which a busy machine does not stretch."""
    say(open_memory(sqlite_url), "I like tea.")  # loads the model
    for name, text in hostile(size).items():
        if which and name not in which:
            continue
        memory, started = open_memory(sqlite_url, name), time.process_time()
        memory.record([Turn("user", text)])
        memory.remember(text)
        memory.flush(timeout=600)
        assert memory.search("I like tea"), name
        memory.context(text)
        assert time.process_time() - started < seconds, name

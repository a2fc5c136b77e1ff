"""Threads, event loops, forks, several processes and crashes."""

import asyncio
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from engine_helpers import open_memory, python, run, say, texts

from integrations_common import DeadlineExceeded, Turn
from integrations_common.testing.fixtures import eventually
from memwell.facts import distilling


def test_a_new_process_gets_full_quality_from_its_first_recall(url):
    run("Memory('u1', url).record([Turn('user', 'I am allergic to walnuts.')]); os._exit(0)", url)
    code = "print(Memory('u1', url, recall_timeout=60).recall('Any food intolerances?')[0].kind)"
    assert run(code, url).stdout == "fact\n"


def test_a_new_process_lists_the_facts_of_one_that_never_flushed(url):
    run("Memory('u1', url).record([Turn('user', 'I keep bees.')]); os._exit(0)", url)
    assert texts(open_memory(url).facts()) == ["I keep bees."]


def test_blocking_and_awaited_calls_work_in_any_loop(memory):
    async def main(text):
        say(memory, text)
        await memory.arecord([Turn("user", f"{text} Really.")], "c2")
        await memory.aflush()
        assert await memory.arecall(text) == memory.recall(text) != []

    asyncio.run(main("My kayak is orange."))
    asyncio.run(main("My bike is teal."))


def test_threads_share_one_memory(memory):
    def talk(conversation_id):
        for number in range(100):
            memory.record([Turn("user", f"Step {number}", str(number))], conversation_id)
            if number % 10 == 0:
                assert memory.search("step")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(talk, "abcdefgh"))
    assert [conversation.turns for conversation in memory.conversations()] == [100] * 8


def test_four_processes_of_four_threads_lose_nothing(url):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        memory = Memory('u1', url, on_error='raise', recall_timeout=60)
        def talk(thread):
            for n in range(25):
                text = 'I keep bees.' if n == 7 else f'Step {n}'
                memory.record([Turn('user', text, str(n))], f'{os.getpid()}-{thread}')
                if n % 10 == 0:
                    memory.flush()
                    assert memory.search('step')
        list(ThreadPoolExecutor(4).map(talk, range(4)))
    """
    with ThreadPoolExecutor(4) as pool:
        assert [done.stderr for done in pool.map(run, [code] * 4, [url] * 4)] == [""] * 4
    memory = open_memory(url)
    memory.flush()
    assert [conversation.turns for conversation in memory.conversations()] == [25] * 16
    assert [fact.mentions for fact in memory.facts() if "bees" in fact.text] == [16]


def test_every_acknowledged_turn_survives_kill_9(url):
    code = """
        memory = Memory('u1', url, on_error='raise')
        for n in range(10**6):
            name = f'{sys.argv[2]}x{n}'
            memory.record([Turn('user', f'I own crate {name}.', name)], 'c1')
            print(name, flush=True)
            if n % 20 == 19:
                memory.flush()
    """
    chance, acknowledged = random.Random(7), []
    for life in range(5):
        with subprocess.Popen(python(code, url, life), stdout=subprocess.PIPE, text=True) as child:
            lines = [child.stdout.readline() for _ in range(chance.randint(1, 70))]
            child.kill()
            acknowledged += [line[:-1] for line in [*lines, *child.stdout] if line.endswith("\n")]
    memory = open_memory(url)
    eventually(lambda: not memory.backend.waiting())  # with no flush: opening resumes the work
    assert set(acknowledged) <= {turn.id for turn in memory.history("c1")}
    assert all(memory.recall(f"crate {name}")[0].turn_id == name for name in acknowledged)
    assert memory.backend.status()["problems"] == []


def test_both_sides_of_a_fork_go_on(url):
    code = """
        import warnings; warnings.simplefilter('ignore', DeprecationWarning)
        memory = Memory('u1', url, on_error='raise', recall_timeout=60)
        def talk(name):
            for n in range(6):
                memory.record([Turn('user', f'{name} step {n}', str(n))], name)
            memory.flush()
            assert memory.search(f'{name} step')[0].conversation_id == name
        talk('before')
        children = []
        for name in ('first', 'second'):
            memory.record([Turn('user', f'Busy {n}', f'{name}{n}') for n in range(50)], 'busy')
            if not (child := os.fork()):
                talk(name)
                sys.exit()
            children.append(child)
        talk('parent')
        memory.backend.close()  # a last connection's close is what loses a child's commits
        assert [os.waitpid(child, 0)[1] for child in children] == [0, 0]
    """
    assert run(code, url, timeout=100).stderr == ""
    counts = {each.id: each.turns for each in open_memory(url).conversations()}
    assert counts == {"before": 6, "first": 6, "second": 6, "parent": 6, "busy": 100}


def test_exit_with_work_queued_is_clean_and_loses_nothing(url):
    code = """
        memory = Memory('u1', url, recall_timeout=60)
        memory.remember('Start.'); memory.flush()
        memory.record([Turn('user', f'Long step {n}. ' * 30, str(n)) for n in range(200)], 'c1')
        memory.recall('step', limit=1) and memory.backend.pending(memory.scope)
        Memory('u2', url, facts_only=True).record([Turn('user', 'I keep bees.')])
    """
    assert run(code, url).stderr == ""
    assert len(open_memory(url).history("c1")) == 200
    assert texts(open_memory(url, "u2").facts()) == ["I keep bees."]


def test_keywords_work_at_once_and_flush_raises_on_expiry(memory, url, monkeypatch):
    say(memory, "Hello")
    memory.recall("hello")
    go_on, findings = threading.Event(), distilling.findings
    monkeypatch.setattr(distilling, "findings", lambda *given: go_on.wait(60) and findings(*given))
    say(memory, "My kayak is orange.", flush=False)
    assert memory.recall("kayak")[0].kind == "turn"
    with pytest.raises(DeadlineExceeded):
        memory.flush(timeout=0.05)
    open_memory(url, "u2").flush(timeout=0.05)
    go_on.set()
    memory.flush()
    assert memory.recall("kayak")[0].kind == "fact"


@pytest.mark.expects_faults
def test_turns_outlast_a_postgres_outage(postgres, postgres_url):
    memory = open_memory(postgres_url, on_error="fallback", recall_timeout=0.5)
    said = say(memory, "before")
    postgres.stop()
    try:
        said += say(memory, "during", flush=False) + say(memory, "still", flush=False)
        assert open_memory(postgres_url, recall_timeout=0.5).recall("before") == []
        with pytest.raises(Exception, match="postgresql://"):
            memory.history("c1")
    finally:
        postgres.start()
    said += say(memory, "after")
    assert memory.history("c1") == said


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="It counts files through /proc")  # noqa: PTH112
def test_many_objects_cost_no_threads_files_or_network(sqlite_url):
    code = """
        import socket, threading
        calls = []
        socket.socket.connect = socket.getaddrinfo = lambda *args: calls.append(args)
        def use(count):
            for n in range(count):
                with Memory(f'u{n}', url, recall_timeout=60) as memory:
                    memory.record([Turn('user', 'I keep bees.')])
                    assert memory.recall('bees')
            return len(os.listdir('/proc/self/task')), len(os.listdir('/proc/self/fd'))
        (threads, files), (more_threads, more_files) = use(10), use(200)
        assert more_threads <= threads + 1 and more_files <= files + 6 and not calls
    """
    run(code, sqlite_url)


def test_flush_in_an_exit_handler_does_not_hang(sqlite_url):
    code = f"""import atexit
@atexit.register  # before the import, so that it runs after ours
def last_words():
    memory.record([Turn('user', 'I keep bees.')])
    memory.flush()
from integrations_common import Memory, Turn
memory = Memory('u1', {sqlite_url!r}, on_error='raise')
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert done.stderr == b""
    assert texts(open_memory(sqlite_url).history()) == ["I keep bees."]

"""A store that is locked, frozen, down at the start, or behind a pooler."""

import asyncio
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from engine_helpers import open_memory, run, say, stuck, texts

from integrations_common import BackendUnavailable, ConfigurationError, Memory, Turn
from integrations_common._outbox.queue import backlogs
from integrations_common._policy.shared_state import close_all
from integrations_common.testing.fixtures import eventually
from memwell.store.postgres_address import Address

faults = pytest.mark.expects_faults
SOON = 8  # the promise is 2 s, and the fault was a wait without end; this holds on a busy machine


@faults
def test_turns_go_to_the_outbox_while_the_store_is_stuck(url, request):
    memory = open_memory(url, on_error="fallback")
    said = say(memory, "before")
    with stuck(url, request):
        started = time.monotonic()
        said += say(memory, "during", flush=False) + say(memory, "still", flush=False)
        with pytest.raises(BackendUnavailable):
            memory.flush(timeout=0.2)
        assert time.monotonic() - started < SOON
        assert [backlog.turns for backlog in backlogs(memory.outbox)] == [2]
    said += say(memory, "after")
    assert memory.history("c1") == said


def test_an_erase_outranks_an_awaited_write_that_has_not_started(sqlite_url):
    released = threading.Event()

    class Late(Memory):
        def record(self, *arguments):
            released.wait(60)
            return super().record(*arguments)

    async def main():
        writing = asyncio.create_task(memory.arecord([Turn("user", "Hello")]))
        await asyncio.sleep(0)
        await memory.aerase()
        released.set()
        await writing

    memory = Late("u1", sqlite_url)
    asyncio.run(main())
    assert memory.history() == []


def test_the_switch_interval_is_short_only_while_a_writer_waits(sqlite_url):
    memory, usual = open_memory(sqlite_url), sys.getswitchinterval()
    with ThreadPoolExecutor() as pool, memory.backend.db.write():
        pool.submit(say, memory, "Hello")
        eventually(lambda: sys.getswitchinterval() < usual)
    eventually(lambda: sys.getswitchinterval() == usual)


def test_a_fork_does_not_wait_for_a_stuck_store(url, request):
    say(open_memory(url), "before")
    close_all()
    code = """
        import threading, time, warnings
        warnings.simplefilter('ignore', DeprecationWarning)
        memory = Memory('u1', url)
        memory.record([Turn('user', 'during', 'queued')], 'c1')
        threading.Thread(target=memory.recall, args=['before'], daemon=True).start()
        time.sleep(0.5)  # by now the outbox is trying the store again
        started = time.monotonic()
        if not os.fork():
            os._exit(0)
        print(time.monotonic() - started, flush=True)
        os._exit(0)
    """
    with stuck(url, request):
        assert float(run(code, url, timeout=100).stdout) < SOON
    assert texts(open_memory(url).history("c1")) == ["before", "during"]


@faults
def test_a_process_that_starts_in_an_outage_loses_nothing(postgres, postgres_url):
    postgres.stop()
    try:
        memory = open_memory(postgres_url, on_error="fallback")
        said = say(memory, "I keep bees.", flush=False)
        assert memory.recall("bees") == []
    finally:
        postgres.start()
    memory.flush()
    assert memory.history("c1") == said


def test_the_name_is_what_a_connection_reports(postgres, postgres_url, monkeypatch, tmp_path):
    services = tmp_path / "services"
    services.write_text(f"[app]\nhost=127.0.0.1\nport={postgres.port}\nuser=memwell\n")
    monkeypatch.setenv("PGSERVICEFILE", str(services))
    monkeypatch.setenv("PGDATABASE", "postgres")
    expected = f"postgresql://127.0.0.1:{postgres.port}/postgres"
    assert Address.of("postgresql://?service=app").name == f"{expected} (memwell)"
    address = Address.of(
        "postgresql://?service=app&options=-c%20search_path%3D%22A%5C%20b%22,public%20-cwork_mem%3D9"
    )
    assert (address.name, address.parameters["options"]) == (f"{expected} (A b)", "-cwork_mem=9")
    with pytest.raises(ConfigurationError, match="missing"):
        Memory("u1", f"postgresql://127.0.0.1:{postgres.port}?service=missing")


@pytest.mark.parametrize("place", ["new_database", "new_schema"])
def test_pgbouncer_reaches_the_same_tables(postgres, pooled, place):
    direct = getattr(postgres, place)()

    def talk(user_id):
        memory = open_memory(pooled(direct), user_id)
        for number in range(12):  # often enough for psycopg to prepare its statements
            memory.record([Turn("user", f"Step {number}", str(number))])
            assert memory.search("step")
        say(memory, "I keep bees.")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(talk, "abc"))
    close_all()
    assert "I keep bees." in texts(open_memory(direct, "b").facts())
    with psycopg.connect(pooled(direct.partition("?")[0])) as other:
        assert other.execute("SHOW search_path").fetchone() == ('"$user", public',)
        assert other.execute("SELECT to_regclass('public.entries')").fetchone() == (None,)


def test_the_rights_that_the_docs_list_are_enough(postgres):
    url = postgres.new_database()

    def as_role(role):
        return url.replace("memwell@", f"{role}@")

    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE ROLE keeper LOGIN; CREATE ROLE app LOGIN")
        with pytest.raises(ConfigurationError, match="permission denied"):
            Memory("u1", as_role("keeper"))
        admin.execute("CREATE SCHEMA memwell AUTHORIZATION keeper")
        Memory("u1", as_role("keeper"))
        admin.execute("GRANT USAGE ON SCHEMA memwell TO app")
        admin.execute("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA memwell TO app")
    memory = open_memory(as_role("app"))
    say(memory, "I keep bees.")
    assert memory.forget(memory.recall("bees")[0].id)
    memory.erase()
    with pytest.raises(ConfigurationError, match="does not exist"):
        Memory("u1", as_role("nobody"))

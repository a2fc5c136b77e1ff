import itertools
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
from engine_helpers import open_memory
from memwell_server import ServerProcess, create_token
from server_helpers import bearer, workers_of

from integrations_common.testing.fixtures import eventually

USERS = ("alice", "bob")
WRITERS = 4


class Load:
    """Writers that send each turn to the servers in turn, until one acknowledges it."""

    def __init__(self, servers, token):
        self.http = httpx.Client(headers=bearer(token), timeout=60, verify=False)
        self.urls = [server.url for server in servers]
        self.stopping = threading.Event()
        self.acknowledged = [0] * WRITERS
        self.failures = []

    def write(self, writer):
        urls = itertools.cycle(self.urls)
        while not self.stopping.wait(0.01):
            number = self.acknowledged[writer]
            text = f"I keep {number} bees in hive {writer}."
            body = {
                "user_id": USERS[writer % 2],
                "conversation_id": f"c{writer}",
                "turns": [{"role": "user", "text": text, "id": f"t{number}"}],
            }
            self.acknowledged[writer] += self.send(f"{next(urls)}/v1/record", body)

    def send(self, url, body):
        try:
            status = self.http.post(url, json=body).status_code
        except httpx.TransportError:
            status = "unreachable"
        if status != 200:
            self.failures.append(status)
        return status == 200

    def goes_on(self):
        before = list(self.acknowledged)
        eventually(lambda: all(a > b + 5 for a, b in zip(self.acknowledged, before, strict=True)))


@contextmanager
def under_load(servers, token):
    """Keep writers going. Afterwards, each acknowledged turn must be stored, once and in order."""
    load = Load(servers, token)
    with load.http, ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(load.write, writer) for writer in range(WRITERS)]
        try:
            load.goes_on()
            yield load
        finally:
            load.stopping.set()
    for writer in writers:
        writer.result()
    for writer, count in enumerate(load.acknowledged):
        memory = open_memory(servers[0].url_with(token), USERS[writer % 2])
        memory.flush()
        assert memory.backend.pending(memory.scope) == 0
        ids = [turn.id for turn in memory.history(f"c{writer}")]
        # The turn on its way at the end may be stored without its writer knowing.
        assert ids == [f"t{number}" for number in range(len(ids))]
        assert len(ids) - count in (0, 1)
        mentions = [entry.mentions for entry in memory.export()]
        assert all(found is not None and len(found) <= 1 for found in mentions)


def test_no_acknowledged_turn_is_lost_or_doubled_by_crashes(postgres, postgres_url):
    token = create_token(postgres_url, "--service")
    with (
        ServerProcess(postgres_url) as first,
        ServerProcess(postgres_url) as second,
        under_load([first, second], token) as load,
    ):
        first.kill()
        load.goes_on()
        first.start()
        load.goes_on()
        postgres.stop()
        try:
            assert load.http.get(f"{second.url}/ready").status_code == 503
            assert load.http.get(f"{first.url}/health").json()["status"] == "degraded"
            asked = {"user_id": "alice", "query": "bees"}
            assert load.http.post(f"{first.url}/v1/recall", json=asked).status_code == 503
        finally:
            postgres.start()
        load.goes_on()
        second.kill()  # with whatever background work it had claimed
        load.goes_on()
    assert set(load.failures) == {503, "unreachable"}


def test_no_acknowledged_turn_is_lost_when_workers_are_killed(url):
    token = create_token(url, "--service")
    with ServerProcess(url, "--workers", "2") as server, under_load([server], token) as load:
        for worker in workers_of(server):
            os.kill(worker, signal.SIGKILL)
            load.goes_on()
    assert "unreachable" in load.failures

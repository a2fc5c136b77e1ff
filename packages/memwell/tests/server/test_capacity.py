"""A server with more requests than it can answer, with several workers, and called by a page."""

import asyncio
import os
import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner
from memwell_server import ServerProcess, create_token
from server_helpers import Served, bearer, workers_of

from integrations_common.testing.fixtures import eventually
from memwell.cli import main
from memwell.engine.backend import Engine
from memwell.server.access import Access
from memwell.server.admission import Busy, Kind, Lane


def test_a_recall_is_answered_while_150_flushes_wait(server, monkeypatch):
    released, waiting = threading.Event(), []
    monkeypatch.setattr(Engine, "flush", lambda *_: (waiting.append(1), released.wait(60)))
    token, limits = server.token("alice"), httpx.Limits(max_connections=None)
    with (
        httpx.Client(base_url=server.url, headers=bearer(token), limits=limits, timeout=60) as http,
        ThreadPoolExecutor(150) as pool,
    ):
        flushes = [pool.submit(http.post, "/v1/flush") for _ in range(150)]
        try:
            eventually(lambda: len(waiting) == 150)
            assert server.post("/v1/recall", token, {"query": "bees"}).json() == {"hits": []}
            assert not any(flush.done() for flush in flushes)
        finally:
            released.set()
    assert {flush.result().status_code for flush in flushes} == {200}


def test_one_user_s_flood_is_refused_and_another_user_is_served():
    lane, released = Lane("test", Kind(slots=2, share=4, patience=0.1)), threading.Event()

    async def main():
        flood = [asyncio.create_task(lane.run("a", released.wait, 60)) for _ in range(300)]
        assert await lane.run("b", lambda: "served") == "served"
        refused = [task for task in flood if task.done()]
        released.set()
        return refused, await asyncio.gather(*flood, return_exceptions=True)

    refused, results = asyncio.run(main())
    assert len(refused) == 300 - 68 and results[:68] == [True] * 68
    assert all(isinstance(result, Busy) for result in results[68:])
    assert lane.refused_at < 0 and not lane._users and lane._slots.free == 2


def test_a_lane_gets_its_slots_back_from_cancelled_requests():
    lane, released = Lane("test", Kind(slots=1, share=2, patience=60)), threading.Event()

    async def main():
        tasks = [asyncio.create_task(lane.run(n % 3, released.wait)) for n in range(12)]
        await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    asyncio.run(main())
    released.set()
    assert not lane._users and lane._slots.free == 1 and not lane._slots.waiting


@pytest.mark.expects_faults
def test_a_full_server_refuses_at_once_and_is_not_ready(server, monkeypatch):
    released, token = threading.Event(), server.token()
    monkeypatch.setattr(Engine, "recall", lambda *_: released.wait(60) and [])
    monkeypatch.setattr("memwell.server.admission._MOST_UNDER_WAY", 8)
    monkeypatch.setattr("memwell.server.lanes._FULL_SECONDS", 60)
    assert server.http.get("/ready").status_code == 200
    with ThreadPoolExecutor(12) as pool:
        bodies = [{"query": "bees", "user_id": str(number), "timeout": 30} for number in range(12)]
        asked = [pool.submit(server.post, "/v1/recall", token, body) for body in bodies]
        try:
            eventually(lambda: sum(each.done() for each in asked) == 4)
            refused = [each.result() for each in asked if each.done()]
            assert {(r.status_code, r.headers["retry-after"]) for r in refused} == {(503, "1")}
            assert server.http.get("/ready").status_code == 503
            assert server.http.get("/health").json()["status"] == "ok"
        finally:
            released.set()
    assert sum(each.result().status_code == 200 for each in asked) == 8
    monkeypatch.setattr("memwell.server.lanes._FULL_SECONDS", 0)
    assert server.http.get("/ready").status_code == 200


def test_an_erase_outranks_a_write_that_waits_in_its_lane(server, token, monkeypatch):
    released, entered, find = threading.Event(), threading.Event(), Access.token

    def late(*arguments):
        entered.set()
        released.wait(60)
        return find(*arguments)

    monkeypatch.setattr(Access, "token", late)
    with ThreadPoolExecutor() as pool:
        body = {"turns": [{"role": "user", "text": "Hello"}]}
        writing = pool.submit(server.post, "/v1/record", token, body)
        assert entered.wait(60)
        server.inside().erase()
        released.set()
    assert writing.result().status_code in (200, 409)
    assert server.inside().history() == []


def test_only_an_allowed_origin_may_call_the_api_and_never_the_inspector(sqlite_url):
    ours = {"Origin": "https://app.example", "Sec-Fetch-Site": "cross-site"}
    asking = {"Access-Control-Request-Method": "POST"}
    asking["Access-Control-Request-Headers"] = "authorization, content-type"
    with Served(sqlite_url, origins=[ours["Origin"]]) as server:
        token = server.token("alice")
        replies = [
            server.http.options("/v1/facts", headers=ours | asking),
            server.post("/v1/facts", token, headers=ours),
            server.post("/v1/facts", "wrong", headers=ours),
        ]
        assert [reply.status_code for reply in replies] == [200, 200, 401]
        assert {r.headers["access-control-allow-origin"] for r in replies} == {ours["Origin"]}
        assert not any("access-control-allow-credentials" in reply.headers for reply in replies)
        other = server.post("/v1/facts", token, headers={"Origin": "https://evil.example"})
        assert other.status_code == 403 and "access-control-allow-origin" not in other.headers
        assert server.http.get("/inspector/", headers=ours).status_code == 403


@pytest.mark.parametrize("origin", ["*", "app.example", "https://app.example/path", "null"])
def test_a_wrong_origin_is_explained(origin):
    result = CliRunner().invoke(main, ["serve", "--port", "0", "--allow-origin", origin])
    assert "a scheme and a host" in result.output


def test_a_sign_in_holds_on_another_server(url):
    with Served(url) as first, Served(url) as second:
        first.http.post("/inspector/sign-in", data={"token": first.token("alice")})
        cookie = {"Cookie": f"memwell_session={first.http.cookies['memwell_session']}"}
        csrf = re.search(r'name="csrf" value="(.+?)"', first.http.get("/inspector/").text)[1]
        assert second.http.get("/inspector/", headers=cookie).status_code == 200
        second.http.post("/inspector/sign-out", headers=cookie, data={"csrf": csrf})
        assert first.http.get("/inspector/").status_code == 401


def test_workers_share_the_counts_and_a_killed_one_loses_nothing(url):
    headers = bearer(create_token(url, "--user", "alice"))
    with ServerProcess(url, "--workers", "2") as server:

        def call(method, path, body=None):  # on a new connection each time
            options = {"json": body, "headers": headers, "timeout": 60, "verify": False}
            return httpx.request(method, server.url + path, **options)

        for number, worker in enumerate(workers_of(server)):
            body = {"turns": [{"role": "user", "text": f"Step {number}", "id": str(number)}]}
            assert call("POST", "/v1/record", body).json() == {"added": 1}
            eventually(lambda: 'route="/v1/record"' in call("GET", "/metrics").text)
            os.kill(worker, signal.SIGKILL)
            eventually(lambda worker=worker: f"Worker {worker} is replaced" in server.log())
        # Neither of the workers that took the turns is alive.
        assert len(call("POST", "/v1/history").json()["turns"]) == 2
        counted = 'memwell_requests_total{route="/v1/history",status="200"} 1.0'
        eventually(lambda: counted in call("GET", "/metrics").text)
        assert 'route="/v1/record",status="200"}' in call("GET", "/metrics").text

        if url.startswith("sqlite"):
            server.process.terminate()
            assert server.process.wait(60) == 0
        else:
            server.kill()  # the workers notice, and let go of the port

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", server.port))

        eventually(is_closed, 60)
        assert "Traceback" not in server.log()

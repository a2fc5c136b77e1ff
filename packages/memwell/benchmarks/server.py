"""What HTTP adds to a recall, and a server's throughput, on SQLite and on Postgres.

The clients, the server and the database share this machine. So the comparison of two workers with
one is also given net of the clients' CPU time: as if the cores that the clients took had been the
server's. It exits with 1 if a request fails or is refused.
"""

import http.client
import json
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import click
import generated
import psutil
from folders import cache_option
from measure import use_default_settings

from integrations_common import Memory

PACKAGE = Path(__file__).resolve().parents[1]
sys.path.append(str(PACKAGE.parents[1] / "tests-matrix"))

from memwell_server import ServerProcess, create_token  # noqa: E402
from postgres_cluster import Cluster  # noqa: E402

USERS = [f"user{number}" for number in range(8)]
CLIENTS = (1, 8, 64)
WRITE_SHARES = (0.0, 0.1)
PAIRS, QUESTIONS = 500, 3000
DATABASES = ("SQLite", "Postgres")


def overhead(url: str, served: str, texts: list[str]) -> list[float]:
    """Return the p50 of `Memory.search` in ms, embedded and over HTTP, asked alternately."""
    memories = [Memory(USERS[0], where, recall_timeout=60) for where in (url, served)]
    times: list[list[float]] = [[], []]
    for query in random.Random(0).sample(texts, PAIRS):
        for memory, taken in zip(memories, times, strict=True):
            started = time.perf_counter()
            memory.search(query)
            taken.append(time.perf_counter() - started)
    memories[0].backend.close()  # or this process would share the server's background work
    return [1000 * statistics.median(taken) for taken in times]


def client(
    port: int, token: str, texts: list[str], writes: float, until: float, seed: int
) -> tuple[list[float], int]:
    """Send one request after another, with a light client that leaves the CPU to the server."""
    chance, times, errors = random.Random(seed), [], 0
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    while (started := time.perf_counter()) < until:
        text = chance.choice(texts)
        path, body = "/v1/recall", {"query": text}
        if chance.random() < writes:
            path, body = (
                "/v1/record",
                {"turns": [{"role": "user", "text": text, "id": started.hex()}]},
            )
        content = json.dumps({"user_id": chance.choice(USERS), **body}).encode()
        try:
            connection.request("POST", path, content, {"Authorization": f"Bearer {token}"})
            reply = connection.getresponse()
            reply.read()
            errors += reply.status != 200
        except (OSError, http.client.HTTPException):
            errors += 1
            connection.close()
        times.append(time.perf_counter() - started)
    connection.close()
    return times, errors


class Load(NamedTuple):
    rate: float
    """Requests a second."""
    p50: float
    p95: float
    errors: int
    client_cores: float
    server_cores: float

    def net_rate(self, workers: int) -> float:
        """The rate if each worker had had a whole core. It is never scaled down."""
        left = (os.cpu_count() or 1) - self.client_cores
        return self.rate * max(min(workers, os.cpu_count() or 1) / left, 1)


def cpu_seconds(server: ServerProcess) -> float:
    parent = psutil.Process(server.process.pid)
    return sum(sum(each.cpu_times()[:2]) for each in (parent, *parent.children()))


def load(
    server: ServerProcess, token: str, texts: list[str], writes: float, clients: int, seconds: float
) -> Load:
    port, served = server.port, cpu_seconds(server)
    started, cpu = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(clients) as pool:
        until = started + seconds
        runs = list(
            pool.map(lambda n: client(port, token, texts, writes, until, n), range(clients))
        )
    taken, cpu = time.perf_counter() - started, time.process_time() - cpu
    times = [each for own, _ in runs for each in own]
    cuts, errors = statistics.quantiles(times, n=20), sum(errors for _, errors in runs)
    cores = (cpu / taken, (cpu_seconds(server) - served) / taken)
    return Load((len(times) - errors) / taken, 1000 * cuts[9], 1000 * cuts[18], errors, *cores)


Loads = dict[tuple[int, float, int], Load]
"""By the number of workers, the share of writes and the number of clients."""


def measure(url: str, turns: int, seconds: float) -> tuple[list[float], Loads]:
    texts, token = list(islice(generated.questions(), QUESTIONS)), create_token(url, "--service")
    loads: Loads = {}
    with ServerProcess(url) as one, ServerProcess(url, "--workers", "2") as two:
        memories = [Memory(user, one.url_with(token), on_error="raise") for user in USERS]
        for user, memory in zip(USERS, memories, strict=True):
            for conversation, said in generated.conversations(turns, user):
                memory.record(said, conversation)
            memory.flush()
        for server in (one, two):  # so that every worker has loaded every index
            load(server, token, texts, 0, 16, 2)
        medians = overhead(url, one.url_with(token), texts)
        for writes in WRITE_SHARES:
            for workers, server, clients in [*((1, one, n) for n in CLIENTS), (2, two, 64)]:
                found = load(server, token, texts, writes, clients, seconds)
                loads[workers, writes, clients] = found
                for memory in memories:
                    memory.flush()
    return medians, loads


def report(results: dict[str, tuple[list[float], Loads]]) -> None:
    print("| Database | Embedded p50, ms | HTTP p50, ms | HTTP adds, ms |\n|---|--:|--:|--:|")
    for name, ((embedded, served), _) in results.items():
        print(f"| {name} | {embedded:.2f} | {served:.2f} | {served - embedded:.2f} |")
    print(
        "\n| Database | Workers | Writes | Clients | Requests/s | p50, ms | p95, ms | Errors "
        "| Server's cores | Clients' cores |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
    for name, (_, loads) in results.items():
        for (workers, writes, clients), found in loads.items():
            print(
                f"| {name} | {workers} | {writes:.0%} | {clients} | {found.rate:.0f} "
                f"| {found.p50:.1f} | {found.p95:.1f} | {found.errors} "
                f"| {found.server_cores:.2f} | {found.client_cores:.2f} |"
            )
    print("\n| Recalls only | 64 clients against 1 | p95 over p50 | 2 workers against 1 | Net |")
    print("|---|--:|--:|--:|--:|")
    for name, (_, loads) in results.items():
        alone, many, two = loads[1, 0, 1], loads[1, 0, 64], loads[2, 0, 64]
        print(
            f"| {name} | {many.rate / alone.rate:.2f}x | {many.p95 / many.p50:.2f}x "
            f"| {two.rate / many.rate:.2f}x | {two.net_rate(2) / many.net_rate(1):.2f}x |"
        )


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--seconds", default=4.0, help="The length of each load.")
@click.option("--turns", default=500, help="For each of the eight users.")
@click.option("--database", "names", multiple=True, type=click.Choice(DATABASES), default=DATABASES)
@cache_option
def main(seconds: float, turns: int, names: tuple[str, ...], cache: Path) -> None:
    use_default_settings()
    with tempfile.TemporaryDirectory(dir=cache) as folder, ExitStack() as stack:
        os.environ["MEMWELL_HOME"] = folder
        stores = {"SQLite": f"sqlite:///{folder}/memory.db"}
        if "Postgres" in names:
            stores["Postgres"] = stack.enter_context(Cluster()).new_database()
        results = {name: measure(stores[name], turns, seconds) for name in names}
    report(results)
    sys.exit(any(found.errors for _, loads in results.values() for found in loads.values()))


if __name__ == "__main__":
    main()

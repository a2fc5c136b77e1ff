"""What HTTP adds to a recall, and one server's throughput, on SQLite and on Postgres.

The clients, the server and the database share this machine. It exits with 1 if a request fails.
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
from pathlib import Path

import click
from folders import cache_option
from measure import use_default_settings

from integrations_common import Memory, Turn

PACKAGE = Path(__file__).resolve().parents[1]
sys.path.append(str(PACKAGE.parents[1] / "tests-matrix"))

from memwell_server import ServerProcess, create_token  # noqa: E402
from postgres_cluster import Cluster  # noqa: E402

USERS = [f"user{number}" for number in range(8)]
CLIENTS = (1, 8, 64)
WRITE_SHARES = (0.0, 0.1)
PAIRS = 500


def sentences() -> list[str]:
    files = sorted((PACKAGE / "training" / "sentences").glob("english-*.tsv"))
    lines = (line for file in files for line in file.read_text("utf-8").splitlines())
    return [line.split("\t")[-1] for line in lines if line]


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


def load(
    port: int, token: str, texts: list[str], writes: float, clients: int, seconds: float
) -> tuple[float, float, float, int]:
    """Return requests a second, p50 and p95 in ms, and the number of errors."""
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        until = started + seconds
        runs = list(
            pool.map(lambda n: client(port, token, texts, writes, until, n), range(clients))
        )
    times = [each for taken, _ in runs for each in taken]
    cuts = statistics.quantiles(times, n=20)
    rate = len(times) / (time.perf_counter() - started)
    return rate, 1000 * cuts[9], 1000 * cuts[18], sum(errors for _, errors in runs)


def measure(name: str, url: str, turns: int, seconds: float) -> tuple[str, list[str], int]:
    texts, token = sentences(), create_token(url, "--service")
    with ServerProcess(url) as server:
        memories = [Memory(user, server.url_with(token), on_error="raise") for user in USERS]
        for number, memory in enumerate(memories):
            memory.record(
                Turn("user", text) for text in random.Random(number).choices(texts, k=turns)
            )
            memory.flush()
            memory.search("Load my index.")
        embedded, served = overhead(url, server.url_with(token), texts)
        rows, failed = [], 0
        for writes in WRITE_SHARES:
            for clients in CLIENTS:
                rate, p50, p95, errors = load(server.port, token, texts, writes, clients, seconds)
                failed += errors
                rows.append(
                    f"| {name} | {writes:.0%} | {clients} | {rate:.0f} | {p50:.1f} | {p95:.1f} "
                    f"| {errors} |"
                )
                for memory in memories:
                    memory.flush()
    return f"| {name} | {embedded:.2f} | {served:.2f} | {served - embedded:.2f} |", rows, failed


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--seconds", default=4.0, help="The length of each load.")
@click.option("--turns", default=500, help="For each of the eight users.")
@cache_option
def main(seconds: float, turns: int, cache: Path) -> None:
    use_default_settings()
    with tempfile.TemporaryDirectory(dir=cache) as folder, Cluster() as cluster:
        os.environ["MEMWELL_HOME"] = folder
        stores = {"SQLite": f"sqlite:///{folder}/memory.db", "Postgres": cluster.new_database()}
        results = [measure(name, url, turns, seconds) for name, url in stores.items()]
    print("| Database | Embedded p50, ms | HTTP p50, ms | HTTP adds, ms |\n|---|--:|--:|--:|")
    print(*(added for added, _, _ in results), sep="\n")
    print("\n| Database | Writes | Clients | Requests/s | p50, ms | p95, ms | Errors |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    print(*(row for _, rows, _ in results for row in rows), sep="\n")
    sys.exit(any(failed for _, _, failed in results))


if __name__ == "__main__":
    main()

"""Ten minutes of mixed work under a memory cap: nothing is lost, and memory stays flat."""

import json
import subprocess
import sys

import pytest

from integrations_common import Memory

CAP_MB = 1024
SOAK = """
import itertools, json, random, resource, statistics, sys, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

url, cap, seconds = sys.argv[1], int(sys.argv[2]) * 2**20, float(sys.argv[3])
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
from integrations_common import Memory, Turn

THINGS = "bees kayak oboe sourdough ferret taxes tides pottery chess tomatoes".split()
start, sizes = time.monotonic(), []

def serve(thread):
    chance, acknowledged = random.Random(thread), {}
    for step in itertools.count():
        if time.monotonic() > start + seconds:
            return acknowledged
        user = f"{thread}-{step // 20 + chance.randrange(10)}"  # users come and go
        memory = Memory(user, url, on_error="raise", recall_timeout=60)
        thing = chance.choice(THINGS)
        said = chance.choice([f"I love {thing}.", f"How do I start with {thing} on day {step}?"])
        memory.record([Turn("user", said, f"u{step}"), Turn("assistant", said * 5, f"a{step}")])
        acknowledged[user] = acknowledged.get(user, 0) + 2
        assert memory.search(thing) and memory.context(thing)
        if step % 10 == 0:
            memory.flush(), memory.scenes(), memory.compaction()
            resident = int(Path("/proc/self/statm").read_text().split()[1])
            sizes.append((time.monotonic() - start, resident * resource.getpagesize() / 2**20))
        if step % 2000 == 1000:
            acknowledged[user] -= memory.forget(f"a{step}")
        if step % 2000 == 1999:
            memory.erase()
            acknowledged[user] = 0

counts = {k: v for each in ThreadPoolExecutor(2).map(serve, range(2)) for k, v in each.items()}
fifths = [[mb for at, mb in sizes if int(at / seconds * 5) == n] for n in range(5)]
print(json.dumps({"counts": counts, "mb": [round(statistics.median(f)) for f in fifths]}))
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_soak(sqlite_url, monkeypatch):
    monkeypatch.setenv("MEMWELL_INDEX_MB", "16")  # so that the cache is full within a minute
    command = [sys.executable, "-c", SOAK, sqlite_url, str(CAP_MB), "600"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads(done.stdout)
    print(f"{sum(result['counts'].values())} turns; resident MB in each fifth: {result['mb']}")
    for user, count in result["counts"].items():
        assert len(Memory(user, sqlite_url).history()) == count
    assert result["mb"][-1] <= result["mb"][1] * 1.1

"""What the hook adds to a Python's start, and the store to a node, beside the vendor's adapter.

Run it in the environment of this package's tests. Each adapter gets an environment of its own,
and MemorySync is the tests' stand-in, which answers after a set delay.
"""

import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
sys.path += [str(PACKAGE / "tests"), str(PACKAGE.parents[1] / "tests-matrix")]

from environments import VENDOR, Environments, unpack_chatdev  # noqa: E402
from stand_ins.memorysync import KEY, MemorySyncStandIn  # noqa: E402
from stand_ins.openai import OpenAIStandIn  # noqa: E402
from workflows import OPEN, agent, call, prompts_of, write_workflow  # noqa: E402

STARTS, RUNS = 60, 30
DELAYS = (0.0, 0.05)

# Every input is new, so that no write is passed over as a replay.
TIMED_RUNS = f"""
import json, sys, time
from runtime.sdk import run_workflow
seconds = []
for number in range({RUNS}):
    start = time.perf_counter()
    run_workflow(sys.argv[1], task_prompt=f"I keep {{number + 2}} bees. What do I keep?")
    seconds.append(time.perf_counter() - start)
    time.sleep(0.1)  # a real model takes far longer, and background work ends meanwhile
print(json.dumps(seconds))
"""


def start_overheads(pythons):
    """Return the median milliseconds over the first Python, from starts that take turns."""
    samples = {name: [] for name in pythons}
    for _ in range(STARTS):
        for name, python in pythons.items():
            start = time.perf_counter()
            call(python, "-c", "pass")
            samples[name].append(1000 * (time.perf_counter() - start))
    base, *_ = samples.values()
    return {
        name: statistics.median(one - other for one, other in zip(each, base, strict=True))
        for name, each in samples.items()
    }


def run_milliseconds(python, chatdev, config, remembers=True):
    with OpenAIStandIn() as model, tempfile.TemporaryDirectory() as home:
        nodes = [agent()]
        graph = {}
        if not remembers:
            del nodes[0]["config"]["memories"]
            graph = {"memory": []}
        path = write_workflow(config, nodes, model.url, **graph)
        theirs = ("MEMORYSYNC_", "MEMWELL_URL")  # never the developer's own memory
        variables = {k: v for k, v in os.environ.items() if not k.startswith(theirs)}
        variables |= {"PYTHONPATH": str(chatdev), "MEMWELL_HOME": home}
        seconds = json.loads(call(python, "-c", TIMED_RUNS, path, env=variables).splitlines()[-1])
        if (OPEN in prompts_of(model)[-1]) != remembers:
            sys.exit("The last run recalled nothing, so its time means nothing.")
    return 1000 * statistics.median(seconds)


def main(folder):
    environments, chatdev = Environments(folder), unpack_chatdev(folder / "chatdev")
    bare = environments.make()
    adapters = {
        "ours": environments.make(*environments.wheels()),
        "vendor": environments.make(VENDOR),
    }
    starts = start_overheads({"bare": bare, **adapters})
    print("| Milliseconds added, median | This package | Vendor's adapter 1.1.0 |\n|---|---|---|")
    print(f"| Start of an unrelated Python | {starts['ours']:.1f} | {starts['vendor']:.1f} |")
    user = {"user_id": "alice"}
    base = run_milliseconds(bare, chatdev, user, remembers=False)
    for delay in DELAYS:
        added = []
        for python in adapters.values():
            with MemorySyncStandIn() as service:
                service.latency = delay
                config = {**user, "api_key": KEY, "base_url": service.base_url}
                added.append(f"{run_milliseconds(python, chatdev, config) - base:.1f}")
        print(
            f"| One-node run, MemorySync answers in {1000 * delay:.0f} ms | {' | '.join(added)} |"
        )
    local = run_milliseconds(adapters["ours"], chatdev, user) - base
    print(f"| One-node run, memory on disk | {local:.1f} | not offered |")
    print(f"\nWith no store, a run takes {base:.1f} ms. {STARTS} starts and {RUNS} runs a figure.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(Path(scratch))

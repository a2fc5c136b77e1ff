"""What memory adds to a ChatAgent's step, beside the vendor's adapter. Prints Markdown tables.

    python benchmarks/step.py [--vendor-python PATH]

The model answers at once, and Synap is the stand-in on loopback. The vendor's adapter has our
import name, so it runs in an environment of its own, which uv builds unless one is given.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent / "tests"), str(HERE.parents[2] / "tests-matrix")]

VENDOR = ["maximem-synap-camel-ai==0.1.4", "camel-ai==0.2.90", "mcp<2"]


def vendor_python(folder: Path) -> str:
    subprocess.run(["uv", "venv", "-q", "-p", sys.executable, folder], check=True)
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder, *VENDOR]
    subprocess.run(install, check=True)
    return str(folder / "bin" / "python")


def measure(python: str, kind: str) -> dict[str, dict[str, float]]:
    command = [python, str(HERE / "step_worker.py"), kind]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def print_steps(vendor: str) -> None:
    rows = {
        "CAMEL alone": measure(sys.executable, "plain"),
        "Ours, embedded engine": measure(sys.executable, "engine"),
        "Ours, Synap stand-in": measure(sys.executable, "synap"),
        "Vendor's, Synap stand-in": measure(vendor, "vendor"),
    }
    plain, ours, _, theirs = rows.values()
    print("| Median ms | Added to a step, 10 turns | 1,000 | In memory calls, 10 turns | 1,000 |")
    print("|---|---|---|---|---|")
    for name, row in rows.items():
        added = [row[turns]["step"] - plain[turns]["step"] for turns in row]
        cells = [*added, *(each["memory"] for each in row.values())]
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")
    share = (ours["10"]["step"] - plain["10"]["step"]) / (
        theirs["10"]["step"] - plain["10"]["step"]
    )
    growth = ours["1000"]["memory"] / ours["10"]["memory"]
    print(f"\nOn the engine we add {share:.0%} of what the vendor's adapter adds at 10 turns.")
    print(f"Our memory calls take {growth:.2f} times as long at 1,000 turns as at 10.\n")


def print_outages(synap) -> None:
    from camel.agents import ChatAgent
    from scripted import Scripted

    from integrations_common._policy.shared_state import close_all
    from synap_camel_ai import SynapAgentMemory

    logging.disable(logging.WARNING)  # CAMEL sends the log to stdout
    print("| Synap | Slowest step, ms | With the breaker open, ms |\n|---|---|---|")
    for name, fault in (("Down", 503), ("Hanging", "hang"), ("Dripping", "drip")):
        synap.rest, synap.stream = fault, "deaf"
        agent = ChatAgent("Be brief.", Scripted(), SynapAgentMemory("synap://", name))
        times = []
        for number in range(12):
            start = time.perf_counter()
            agent.step(f"Turn {number}")
            times.append(1000 * (time.perf_counter() - start))
        print(f"| {name} | {max(times):.0f} | {sorted(times[2:])[5]:.1f} |")
        close_all()


def main() -> None:
    from stand_ins.synap import SynapStandIn

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vendor-python", help=f"a Python that has {', '.join(VENDOR)}")
    given = parser.parse_args().vendor_python
    with tempfile.TemporaryDirectory() as home, SynapStandIn() as synap:
        for name in ("MEMWELL_URL", "SYNAP_AUTO_LISTEN", "SYNAP_INSTANCE_ID"):
            os.environ.pop(name, None)
        os.environ.update(synap.env, MEMWELL_HOME=home, ORT_DISABLE_TELEMETRY="1")
        print_steps(given or vendor_python(Path(home) / "vendor"))
        print_outages(synap)


if __name__ == "__main__":
    main()

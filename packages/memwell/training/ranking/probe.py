"""Check that the signals are still those that the weights were fitted on: `python probe.py`.

The fit stores each signal's mean on two fixed histories beside the weights.
"""

import json
import random
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))

import friends
import numpy as np
import written
from cases import Case
from examples import Embedded, collect

from memwell.models.loader import loader_for
from memwell.recall.ranking import scorer
from memwell.settings import Settings

MODES = ("model", "embedder", "keywords")


def signals(embedded: Embedded) -> dict[str, float]:
    story = friends.weave([next(written.stories())], [], [], random.Random(0), named=True)
    cases = [Case(0, "", each, {"": each.questions}) for each in (story, next(written.logs()))]
    values = defaultdict(list)
    for mode, examples in collect(cases, embedded, MODES).items():
        for candidates in filter(None, (example.candidates for example in examples)):
            for name, value in candidates.signals.items():
                values[f"{mode}: {name}"].append(float(np.mean(value)))
    return {name: round(fmean(each), 3) for name, each in values.items()}


def _tolerance(name: str) -> float:
    """The model's arithmetic differs a little between processors. That of keywords does not."""
    return 0.002 if name.startswith("keywords") else 0.02


def disagreements(fitted: dict[str, float], now: dict[str, float]) -> list[str]:
    return [
        f"{name} was {fitted.get(name)} at the fit, and is {now.get(name)}"
        for name in sorted(fitted | now)
        if not np.isclose(fitted.get(name, np.nan), now.get(name, np.nan), 0, _tolerance(name))
    ]


if __name__ == "__main__":
    model = loader_for(Settings.from_environment().model_dir).require()
    fitted = json.loads(scorer.FILE.read_bytes())["probe"]
    if found := disagreements(fitted, signals(Embedded(model))):
        sys.exit("\n".join([*found, "Run fit.py again."]))

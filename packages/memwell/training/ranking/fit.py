"""Fit the scorer and write its weights: `python fit.py DATA_FOLDER`.

It also prints how the scorer does on histories and questions that were left out of its fit.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))

import cases
import probe
import torch
from examples import NOISE, Embedded, Example, collect
from judging import measures
from parts import fit

from memwell.models.loader import loader_for
from memwell.recall.ranking import scorer
from memwell.recall.ranking.scorer import Net, Scorer


def judge(examples: Sequence[Example], noisy: Sequence[Example]) -> dict[str, float]:
    """Return the figures of scorers that each saw all folds but one, on that one."""
    figures = defaultdict(list)
    for fold in range(cases.FOLDS):
        nets = fit(*([each for each in part if each.fold != fold] for part in (examples, noisy)))
        fitted = Scorer(**{name: Net(stored) for name, stored in nets.items()})
        for example in (each for each in examples if each.fold == fold):
            for name, value in measures(example, fitted):
                figures[name].append(value)
    return {name: fmean(values) for name, values in sorted(figures.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the data that ../manifest.toml lists")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    embedded = Embedded(loader_for().require())
    examples = collect(cases.everything(folder), embedded)
    weights = {"probe": probe.signals(embedded)}
    for mode in probe.MODES:
        noisy = examples[NOISE] if mode == "embedder" else []
        print(f"\n{mode}")
        for name, figure in judge(examples[mode], noisy).items():
            print(f"  {figure:.3f}  {name}")
        weights[mode] = fit(examples[mode], noisy)
    scorer.FILE.write_text(json.dumps(weights, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

"""Fit the scorer and write its weights: `python fit.py DATA_FOLDER`.

It first prints how the scorer does on histories and questions that were left out of its fit.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))

import cases
import learning
import numpy as np
from examples import NOISE, Example, collect

from memwell.models import files
from memwell.models.minilm import Floats, MiniLM
from memwell.search import scorer
from memwell.search.index import rank
from memwell.search.scorer import Net, Scorer, Signals, standing, table

_BEST = ("best_cosine", "best_centred", "best_late", "best_token", "best_bm25", "best_cover")
_GATE = (*_BEST, "any_term", "held", "terms", "entries", "asks_self", "asks_reply", "names_speaker")
_KEEP = ("behind", "share", "entries", "cosine", "late", "cover", "best_cover", "best_cosine")
_CALIBRATION = ("behind", "share", *_BEST, "entries")
_NOT_FOR_ORDER = {*_BEST, "any_term", "held", "entries", "asks_self", "names_speaker", "exact"}
_EMPHASIS = {cases.QUOTES: 0.3, cases.SMALL: 0.3, cases.LOGS: 0.6}
"""Of the sets that we wrote, beside the public ones."""
_GATE_LOSS, _KEEP_LOSS = 0.004, 0.003
"""The share of real questions that the gate may empty, and of evidence that may be dropped."""
_HITS = 10


class Labelled(NamedTuple):
    signals: Signals
    labels: Floats
    weight: float
    set: str


def _labelled(examples: Sequence[Example]) -> list[Labelled]:
    """A set weighs as the square root of its size."""
    sizes = Counter(example.set for example in examples)
    return [
        Labelled(each.candidates.signals, each.labels, sizes[each.set] ** -0.5, each.set)
        for each in examples
        if each.candidates
    ]


def fit(examples: Sequence[Example], noisy: Sequence[Example]) -> dict[str, learning.Stored]:
    asked = _labelled(examples)
    answered = [each for each in asked if each.labels.any()]
    unrelated = [each for each in asked if each.set == cases.UNRELATED]
    order = _order(answered + [each._replace(weight=each.weight / 4) for each in _labelled(noisy)])
    net = Net(order)
    placed = [
        each._replace(signals=each.signals | standing(net(each.signals, len(each.labels))))
        for each in answered
    ]
    return {
        "order": order,
        "gate": _gate(answered, unrelated),
        "keep": _keep(placed),
        "calibration": _calibration(placed, unrelated, net),
    }


def _order(asked: list[Labelled]) -> learning.Stored:
    asked = [each for each in asked if each.labels.any() and not each.labels.all()]
    names = [name for name in asked[0].signals if name not in _NOT_FOR_ORDER]
    return learning.ordering(
        names,
        [table(each.signals, names, len(each.labels)) for each in asked],
        [each.labels for each in asked],
        np.array([each.weight * _EMPHASIS.get(each.set, 1) for each in asked]),
    )


def _logistic(
    wanted: Sequence[str], rows: list[tuple[Signals, Floats, Floats]], loss: float | None = None
) -> learning.Stored:
    """Fit rows of (signals, labels, weights), then shift zero to lose that share of positives."""
    names = [name for name in wanted if name in rows[0][0]]
    x = np.hstack([table(signals, names, len(labels)) for signals, labels, _ in rows])
    y, weights = (np.concatenate([row[part] for row in rows]) for part in (1, 2))
    x, y, weights = x[:, weights > 0], y[weights > 0], weights[weights > 0]
    stored = learning.logistic(names, x, y, weights)
    if loss is not None:
        odds = Net(stored)(dict(zip(names, x, strict=True)), len(y))[y > 0]
        lost = np.cumsum(weights[y > 0][np.argsort(odds)]) / weights[y > 0].sum()
        stored["biases"][0] = round(stored["biases"][0] - float(np.sort(odds)[lost > loss][0]), 4)
    return stored


def _gate(answered: list[Labelled], unrelated: list[Labelled]) -> learning.Stored:
    rows = [
        (each.signals, np.array([each.labels.any()], np.float32), np.array([each.weight]))
        for each in answered + unrelated
        if not each.signals["exact"].any()
    ]
    return _logistic(_GATE, rows, _GATE_LOSS)


def _keep(placed: list[Labelled]) -> learning.Stored:
    """Only in our small memories is an entry that is not evidence known to be unrelated."""
    rows = []
    for signals, labels, weight, name in placed:
        hit = signals["behind"] >= np.sort(signals["behind"])[-_HITS:][0]
        known = np.where(labels > 0, labels, (name == cases.SMALL) / 3)
        rows.append((signals, np.sign(labels), weight * known * hit * ~signals["exact"]))
    return _logistic(_KEEP, rows, _KEEP_LOSS)


def _calibration(placed: list[Labelled], unrelated: list[Labelled], net: Net) -> learning.Stored:
    placed = placed + [
        each._replace(signals=each.signals | standing(net(each.signals, len(each.labels))))
        for each in unrelated
    ]
    rows = [
        (
            signals,
            np.sign(labels),
            weight * (signals["behind"] >= np.sort(signals["behind"])[-_HITS:][0]),
        )
        for signals, labels, weight, _ in placed
    ]
    stored = _logistic(_CALIBRATION, rows)
    # No bound on these two, or the score would stop following the order.
    stored["low"][:2], stored["high"][:2] = [-60, -60], [0, 0]
    return stored


def judge(examples: Sequence[Example], noisy: Sequence[Example]) -> dict[str, float]:
    """Return the figures of scorers that each saw four folds, on the fifth."""
    figures = defaultdict(list)
    for fold in range(cases.FOLDS):
        nets = fit(*([each for each in part if each.fold != fold] for part in (examples, noisy)))
        fitted = Scorer(**{name: Net(stored) for name, stored in nets.items()})
        for each in (each for each in examples if each.fold == fold):
            hits = [n for n, _ in rank(each.candidates, fitted, _HITS)] if each.candidates else []
            if each.set == cases.UNRELATED:
                figures[f"{each.kind}: unrelated questions that recall nothing"].append(
                    float(not hits)
                )
                continue
            found = len(each.evidence.intersection(hits))
            figures[f"{each.set}: evidence recall@10"].append(found / len(each.evidence))
            figures[f"{each.set}: first hit is evidence"].append(
                float(bool(hits) and hits[0] in each.evidence)
            )
            if each.set == cases.SMALL:
                figures[f"{each.set}: other hits a question"].append(len(hits) - found)
    return {name: float(np.mean(values)) for name, values in sorted(figures.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds locomo/, beam/ and prefeval/")
    folder = parser.parse_args().folder
    if files.missing(files.cached_folder()):
        files.download()
    examples = collect(cases.everything(folder), MiniLM(*files.paths(files.cached_folder())))
    weights = {}
    for mode in ("model", "embedder", "keywords"):
        noisy = examples[NOISE] if mode == "embedder" else []
        print(f"\n{mode}")
        for name, figure in judge(examples[mode], noisy).items():
            print(f"  {figure:.3f}  {name}")
        weights[mode] = fit(examples[mode], noisy)
    scorer.FILE.write_text(json.dumps(weights, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

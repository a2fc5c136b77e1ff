"""The two fitted models: a small network judges a sentence, and boosted trees a pair of facts.

`training/facts/fit.py` makes their weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from memwell.distil.grams import Grams
from memwell.models.minilm import Floats, unit

Weights = Mapping[str, npt.NDArray[Any]]

CATEGORIES = ("identity", "people", "work", "preference", "instruction")
FRAMES = ("plain", "opens", "closes")
FORMS = ("state", "change", "several")
HEAD_STARTS = np.cumsum([0, 2, len(CATEGORIES), len(FRAMES), len(FORMS)])
"""Where each group of outputs starts, in the order of `Judgement`. Topics take the rest."""

TREE_DEPTH = 5


class Judgement(NamedTuple):
    """Probabilities for one sentence."""

    lasting: float
    categories: Floats
    frames: Floats
    """Whether it opens or closes text that the user does not assert: a draft, a role play."""
    forms: Floats
    """Whether it gives the one current value, reports a change, or is one of several that hold."""
    topics: Floats


@cache
def fitted() -> Weights:
    with np.load(Path(__file__).with_name("weights.npz")) as arrays:
        return dict(arrays)


def meaning(tokens: Floats) -> Floats:
    """Pool token vectors. The first word's tells an order or a question from a statement."""
    return np.concatenate([unit(tokens.mean(axis=0)), unit(tokens[1])])


def chances(logits: Floats) -> Floats:
    """Turn each group of outputs into probabilities, for one row or many."""
    raised: Floats = np.exp(np.minimum(logits, 40))
    totals: Floats = np.add.reduceat(raised, HEAD_STARTS, axis=-1)
    shares: Floats = raised / totals[..., _heads(logits.shape[-1])]
    return shares


@cache
def _heads(outputs: int) -> npt.NDArray[np.intp]:
    """Return the group of each output."""
    return np.searchsorted(HEAD_STARTS, np.arange(outputs), side="right") - 1


def judge(weights: Weights, grams: Grams, sense: Floats | None) -> Judgement:
    """Judge a sentence by its n-grams and, if it is given, by its `meaning`."""
    buckets, values = grams
    spelling = values @ weights["grams"][buckets].astype(np.float32)
    hidden = spelling @ weights["spelling"] + weights["hidden_bias"]
    if sense is not None:
        hidden += sense @ weights["meaning"]
    shares = chances(np.maximum(hidden, 0) @ weights["output"] + weights["output_bias"])
    _, category, frame, form, topic = HEAD_STARTS
    return Judgement(
        float(shares[1]),
        shares[category:frame],
        shares[frame:form],
        shares[form:topic],
        shares[topic:],
    )


def odds_of_ending(weights: Weights, evidence: Floats) -> float:
    """Return the log odds that the newer fact of a pair ends the older."""
    features, thresholds = weights["tree_features"], weights["tree_thresholds"]
    nodes = weights["tree_roots"]
    for _ in range(TREE_DEPTH):  # A leaf is its own child.
        nodes = weights["tree_children"][
            2 * nodes + (evidence[features[nodes]] > thresholds[nodes])
        ]
    return float(weights["tree_values"][nodes].sum())

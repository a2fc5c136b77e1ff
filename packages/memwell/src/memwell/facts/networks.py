"""The fitted models: a small network judges a sentence, and boosted trees a pair of facts.

Each is averaged with a linear model. `training/facts/fit.py` makes their weights.
"""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from memwell.facts.grams import SHARING, Grams
from memwell.models.minilm import Floats, unit
from memwell.text.languages import Hashes

Weights = Mapping[str, npt.NDArray[Any]]

CATEGORIES = ("identity", "people", "work", "preference", "instruction")
FRAMES = ("plain", "opens", "closes")
FORMS = ("state", "change", "several")
HEAD_STARTS = np.cumsum([0, 2, len(CATEGORIES), len(FRAMES), len(FORMS)])
"""Where each group of outputs starts, in the order of `Judgement`. Topics take the rest."""

TREE_DEPTH = 5

_STARTS = HEAD_STARTS.tolist()
_NETWORK_SHARE = 0.7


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
    with np.load(Path(__file__).parent / "data/weights.npz") as arrays:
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
    spelling = values @ weights["grams"].take(buckets >> SHARING, axis=0).astype(np.float32)
    hidden = spelling @ weights["spelling"] + weights["hidden_bias"]
    if sense is not None:
        hidden += sense @ weights["meaning"]
    logits = np.maximum(hidden, 0) @ weights["output"] + weights["output_bias"]
    shares = chances(logits)
    _, category, frame, form, topic = _STARTS
    # Two models that err differently: the linear one keeps rare n-grams apart.
    linear = values @ weights["linear"].take(buckets) * weights["linear_unit"]
    odds = _NETWORK_SHARE * (logits[1] - logits[0]) + linear + weights["linear_bias"]
    return Judgement(
        (1 + math.tanh(odds / 2)) / 2,
        shares[category:frame],
        shares[frame:form],
        shares[form:topic],
        shares[topic:],
    )


def odds_of_ending(weights: Weights, evidence: Floats, words: Hashes) -> float:
    """Return the log odds that the newer fact of a pair ends the older."""
    features, thresholds = weights["tree_features"], weights["tree_thresholds"]
    nodes = weights["tree_roots"]
    for _ in range(TREE_DEPTH):  # A leaf is its own child.
        is_right = evidence.take(features.take(nodes)) > thresholds.take(nodes)
        nodes = weights["tree_children"].take(2 * nodes + is_right)
    linear = evidence @ weights["pair_slopes"] + weights["pair_words"].take(words).sum(dtype="f")
    return float(weights["tree_values"].take(nodes).sum() + linear + weights["pair_bias"]) / 2

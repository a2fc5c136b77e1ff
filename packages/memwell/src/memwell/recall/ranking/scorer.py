"""The fitted part of ranking: the order, the gate and the calibrated score.

The inputs are signals: numbers that describe how a candidate entry matches the query. The gate
decides whether the query gets any hits at all.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from memwell.models.minilm import Floats
from memwell.recall.index.arrays import Array, dots

FILE = Path(__file__).with_name("weights.json")

_LITERAL_LEAD = 1
_SMALL = math.log(16)
_EASING = 2
"""How fast the threshold for keeping a hit falls once a memory has over 16 entries (`_SMALL`).

The best matches among many entries are seldom unrelated to the query.
"""
_GOOD_ODDS, _LEAST_ODDS = 1, math.log(0.025)
"""If the best hit's log odds are over `_GOOD_ODDS`, hits under `_LEAST_ODDS` are dropped."""
_SAME_SUBJECT = 0.3
"""An entry with this cosine is kept even if it is far behind the best: it may be an update."""
_PARAPHRASE = 0.7
"""If any entry has this cosine, the query passes the gate even if it is not about the user."""

Mode = Literal["model", "embedder", "keywords"]
Signals = dict[str, Any]
"""By name, an array with a number for each candidate, or one number for the query as a whole."""


def table(signals: Signals, names: Sequence[str], count: int) -> Floats:
    """Return a row for each name and a column for each candidate."""
    rows = np.empty((len(names), count), np.float32)
    for place, name in enumerate(names):
        rows[place] = signals[name]
    return rows


class Net:
    """A weighted sum of signals, plus a layer of tanh units if it has any."""

    def __init__(self, stored: dict[str, Any]) -> None:
        """The last of the stored `weights` and `biases` are those of the plain sum."""
        self._names: list[str] = stored["signals"]
        self._low, self._high, self._biases = (
            np.array(stored[key], np.float32)[:, None] for key in ("low", "high", "biases")
        )
        self._weights = np.array(stored["weights"], np.float32)
        self._output = np.array(stored["output"], np.float32)
        # The query's own vector tells a question about oneself from one about the world.
        self._direction = np.array(stored.get("direction", ()), np.float32)

    def __call__(self, signals: Signals, count: int) -> Floats:
        # Clamp each signal to the range that was seen when the weights were fitted.
        rows = table(signals, self._names, count)
        np.minimum(np.maximum(rows, self._low, out=rows), self._high, out=rows)
        sums = dots(self._weights, np.ascontiguousarray(rows.T))
        sums += self._biases
        result: Floats = sums[-1]
        if len(self._output):
            result += self._output @ np.tanh(sums[:-1])
        if len(self._direction):
            result += self._direction @ signals["vector"]
        return result


def standing(order: Floats, literal: Array) -> Signals:
    """Return signals that say how far each candidate is behind the best one in `order`.

    `literal` flags the candidates that contain the query's identifier or bare keywords. The best of
    those is first moved to the front, since that is what someone who types "ORD-4471" wants.
    """
    if 0 < np.count_nonzero(literal) < len(literal):
        best = np.argmax(np.where(literal, order, -np.inf))
        order[best] = max(order[best], order[~literal].max() + _LITERAL_LEAD)
    behind = order - order.max()
    odds = np.exp(behind)
    total = odds.sum()
    return {"behind": behind, "share": behind - np.log(total), "unrivalled": (odds / total) ** 2}


@dataclass(frozen=True)
class Scorer:
    order: Net
    gate: Net
    """Positive when anything in the memory bears on the query."""
    keep: Net
    """Positive for a candidate that bears on the query."""
    calibration: Net
    """The log odds that a candidate is what was asked for. It rises with `order`."""

    def __call__(self, signals: Signals, count: int) -> Floats:
        """Return each candidate's score in 0..1, or 0 for one that is not to be returned."""
        sure = signals["exact"].any() or signals.get("best_cosine", 0) > _PARAPHRASE
        if not sure and self.gate(signals, 1)[0] < 0:
            return np.zeros(count, np.float32)
        signals = signals | standing(self.order(signals, count), signals["literal"])
        odds = self.calibration(signals, count)
        return np.where(self._kept(signals, odds), 1 / (1 + np.exp(-odds)), np.float32(0))

    def _kept(self, signals: Signals, odds: Floats) -> Array:
        cut = -_EASING * max(0, signals["entries"] - _SMALL)
        related = signals["connected"] & (self.keep(signals, len(odds)) > cut)
        if odds.max() > _GOOD_ODDS:
            related &= (odds > _LEAST_ODDS + cut) | (signals.get("cosine", 0) > _SAME_SUBJECT)
        if related.any():  # if any candidate is kept, so is the best one
            related |= signals["connected"] & (signals["behind"] == 0)
        kept: Array = signals["exact"] | related
        return kept


@cache
def fitted(mode: Mode) -> Scorer:
    nets = json.loads(FILE.read_bytes())[mode]
    return Scorer(**{name: Net(stored) for name, stored in nets.items()})

"""What each of the scorer's four nets is fitted on."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cases
import learning
import numpy as np
from examples import HITS, Example

from memwell.models.minilm import Floats
from memwell.recall.ranking.scorer import Net, Signals, standing, table

_BEST = (
    *("best_cosine", "best_centred", "best_statement", "best_late", "best_token"),
    *("best_bm25", "best_cover", "any_term", "held", "entries"),
)
_MANNER = (*("asks_self", "says_me", "asks_advice", "asks_how", "asks_sum", "asks_definition"),)
_NOT_FOR_ORDER = {*_BEST, "asks_sum", "asks_definition", "exact", "literal", "connected", "vector"}
_GATE = (*_BEST, *_MANNER, "terms", "asks_reply", "names_speaker")
_KEEP = (
    "behind",
    "cosine",
    "cosine_gap",
    "late",
    "nearest_token",
    "cover",
    "best_cover",
    "says_me",
    "asks_advice",
    "wanted_preference",
)
_CALIBRATION = ("behind", "share", "unrivalled", *_BEST, "terms")

_EMPHASIS = {
    cases.STORIES: 2.2,
    cases.BEAM: 3.5,
    cases.TOLD: 0.25,
    cases.XPERSONA: 0.7,
    cases.REALMEM: 0.3,
    cases.MEMORA: 0.5,
    cases.QUOTES: 1,
    cases.WAITING: 0.6,
    cases.NOTES: 0.6,
    cases.NAMED: 0.8,
    cases.TASKS: 0.8,
    cases.STATEMENTS: 0.5,
    cases.SMALL: 0.6,
    cases.LOGS: 0.9,
}
"""How much a set counts in the order, where that is not 1."""
_GATE_LOSS = {"model": 0.007, "embedder": 0.025, "keywords": 0.007}
"""The share of real questions that the gate may empty. Another embedder tells it less."""
_KEEP_LOSS = 0.025
"""The share of found evidence that may be cut."""
_VECTOR_SCALE = 2
"""The smaller, the less the gate leans on the query's own vector."""


class Labelled(NamedTuple):
    signals: Signals
    labels: Floats
    weight: float
    set: str

    @property
    def hits(self) -> Floats:
        behind: Floats = self.signals["behind"]
        return np.asarray(behind >= np.sort(behind)[-HITS:][0], np.float32)


def fit(examples: Sequence[Example], noisy: Sequence[Example]) -> dict[str, learning.Stored]:
    """Return a scorer's nets. The noisy examples count only a little, and only in the order."""
    asked = _labelled(examples, 1)
    order = _order(asked + _labelled(noisy, 0.35))
    mode = next(each.candidates.mode for each in examples if each.candidates)
    net = Net(order)
    for place, (signals, labels, _, _) in enumerate(asked):
        placed = standing(net(signals, len(labels)), signals["literal"])
        asked[place] = asked[place]._replace(signals=signals | placed)
    return {
        "order": order,
        "gate": _gate(asked, _GATE_LOSS[mode]),
        "keep": _keep(asked),
        "calibration": _calibration(asked),
    }


def _labelled(examples: Sequence[Example], weight: float) -> list[Labelled]:
    """A set weighs as the square root of its size."""
    sizes = Counter(example.set for example in examples)
    return [
        Labelled(each.candidates.signals, each.labels, weight * sizes[each.set] ** -0.5, each.set)
        for each in examples
        if each.candidates
    ]


def _order(asked: list[Labelled]) -> learning.Stored:
    asked = [each for each in asked if each.labels.any() and not each.labels.all()]
    names = [name for name in asked[0].signals if name not in _NOT_FOR_ORDER]
    return learning.ordering(
        names,
        [table(each.signals, names, len(each.labels)) for each in asked],
        # A question with many answers is the harder kind, and counts for more.
        [np.sqrt(each.labels) for each in asked],
        np.array([each.weight * _EMPHASIS.get(each.set, 1) for each in asked]),
    )


def _gate(asked: list[Labelled], loss: float) -> learning.Stored:
    asked = [
        each
        for each in asked
        if (each.labels.any() or each.set == cases.UNRELATED) and not each.signals["exact"].any()
    ]
    names = [name for name in _GATE if name in asked[0].signals]
    vectors = np.array([each.signals.get("vector", ()) for each in asked])
    return learning.logistic(
        names,
        np.hstack([table(each.signals, names, 1) for each in asked]),
        np.array([each.labels.any() for each in asked], np.float32),
        np.array([each.weight for each in asked]),
        loss,
        (vectors, _VECTOR_SCALE),
    )


def _keep(asked: list[Labelled]) -> learning.Stored:
    """Only in our small memories is an entry that is not evidence known to be unrelated."""
    small = (cases.SMALL, cases.UNANSWERED)
    asked = [each for each in asked if each.set in (*small, cases.LOGS)]
    weights = [
        (np.where(each.labels, 1, 1 / 3) if each.set in small else 0.3 * np.sign(each.labels))
        * ~each.signals["exact"]
        for each in asked
    ]
    return _by_hit(_KEEP, asked, weights, _KEEP_LOSS)


def _calibration(asked: list[Labelled]) -> learning.Stored:
    stored = _by_hit(_CALIBRATION, asked, [np.ones_like(each.labels) for each in asked], None)
    # Were these two bounded as the rest are, the score would stop following the order.
    stored["low"][:2], stored["high"][:2] = [-60, -60], [0, 0]
    return stored


def _by_hit(
    wanted: Sequence[str], asked: list[Labelled], weights: list[Floats], loss: float | None
) -> learning.Stored:
    """Fit whether each of a question's hits is evidence."""
    names = [name for name in wanted if name in asked[0].signals]
    x = np.hstack([table(each.signals, names, len(each.labels)) for each in asked])
    y = np.sign(np.concatenate([each.labels for each in asked]))
    counts = np.concatenate(
        [weight * each.weight * each.hits for each, weight in zip(asked, weights, strict=True)]
    )
    return learning.logistic(names, x[:, counts > 0], y[counts > 0], counts[counts > 0], loss)

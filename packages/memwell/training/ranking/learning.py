"""Fitting the scorer's nets, in the form in which they are stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from memwell.models.minilm import Floats
from memwell.recall.signals.candidates import FEWEST

Stored = dict[str, Any]

_NETS, _UNITS = 6, 12
_STEPS, _BATCH, _RATE, _DECAY = 350, 48, 0.02, 0.005
_RIDGE = 0.01
_SLACK = 6
"""Evidence is content to share the top with a few others: it need only be among the hits."""


def ordering(
    names: Sequence[str], tables: Sequence[Floats], labels: Sequence[Floats], weights: Floats
) -> Stored:
    """Fit the order of each question's candidates: the mean of a few small nets."""
    everything = np.concatenate(tables, axis=1)
    mean, spread = everything.mean(axis=1), everything.std(axis=1) + 1e-3
    x = np.zeros((len(tables), FEWEST, len(names)), np.float32)
    y = np.full((len(tables), FEWEST), -1, np.float32)
    for place, (table, label) in enumerate(zip(tables, labels, strict=True)):
        x[place, : len(label)], y[place, : len(label)] = (table.T - mean) / spread, label
    nets = [_descend(x, y, weights, seed) for seed in range(_NETS)]
    hidden, biases, output, plain = zip(*nets, strict=True)
    matrix = np.vstack((np.hstack(hidden).T, np.mean(plain, axis=0))) / spread
    shifts = np.append(np.concatenate(biases), 0) - matrix @ mean
    return _stored(names, everything, matrix, shifts, np.concatenate(output) / _NETS)


def _descend(x: Floats, y: Floats, weights: Floats, seed: int) -> list[Floats]:
    """Run Adam on a smooth log of each piece of evidence's rank. A label of -1 is padding."""
    rng = np.random.default_rng(seed)
    width = x.shape[2]
    parts = [
        rng.normal(0, 0.3 / width**0.5, (width, _UNITS)).astype(np.float32),
        np.zeros(_UNITS, np.float32),
        rng.normal(0, 0.1, _UNITS).astype(np.float32),
        np.zeros(width, np.float32),
    ]
    hidden, biases, output, plain = parts
    moments = [(np.zeros_like(part), np.zeros_like(part)) for part in parts]
    batches = rng.choice(len(x), (_STEPS, _BATCH), p=weights / weights.sum())
    for step, batch in enumerate(batches, 1):
        rows, labels = x[batch].reshape(-1, width), y[batch]
        units = np.tanh(rows @ hidden + biases)
        scores = (units @ output + rows @ plain).reshape(labels.shape)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True)) + np.float32(1e-20)
        rivals = odds * (labels == 0)
        total = rivals.sum(axis=1, keepdims=True)
        pull = np.maximum(labels, 0) / (_SLACK * odds + total)
        slope = (rivals * pull.sum(axis=1, keepdims=True) - pull * total).ravel() / _BATCH
        inner = (1 - units * units) * slope[:, None]
        slopes = (rows.T @ inner * output, inner.sum(axis=0) * output, slope @ units, slope @ rows)
        rate = _RATE * min(1, 2 * (1 - step / _STEPS)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for part, raw, (first, second) in zip(parts, slopes, moments, strict=True):
            gradient = raw + _DECAY * part
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient * gradient - second)
            part -= rate * first / (np.sqrt(second) + 1e-8)
    return parts


def logistic(
    names: Sequence[str],
    table: Floats,
    labels: Floats,
    weights: Floats,
    loss: float | None,
    vectors: tuple[Floats, float] | None = None,
) -> Stored:
    """Fit a weighted sum to the log odds of the labels, by Newton's method.

    With a `loss`, zero is then moved to where that share of the positives falls below it.
    `vectors` are further inputs, with one scale for all their dimensions.
    """
    mean, spread = table.mean(axis=1), table.std(axis=1) + 1e-3
    rows, scale = vectors or (np.empty((len(labels), 0)), 1)
    x = np.column_stack((np.ones(len(labels)), (table.T - mean) / spread, rows * scale))
    share = weights / weights.sum()
    ridge = _RIDGE * min(share @ labels, 1 - share @ labels) * np.eye(x.shape[1])
    ridge[0, 0] = 0
    fit = np.zeros(x.shape[1])
    for _ in range(10):
        p = 1 / (1 + np.exp(-x @ fit))
        curve = (x.T * (share * p * (1 - p))) @ x + ridge
        fit -= np.linalg.solve(curve, x.T @ (share * (p - labels)) + ridge @ fit)
    if loss is not None:
        odds, counts = x[labels > 0] @ fit, share[labels > 0]
        lost = np.cumsum(counts[np.argsort(odds)]) / counts.sum()
        fit[0] -= np.sort(odds)[lost > loss][0]
    row, direction = fit[1 : len(names) + 1] / spread, fit[len(names) + 1 :] * scale
    stored = _stored(names, table, row[None], fit[:1] - row @ mean, np.zeros(0))
    return stored | {"direction": direction.round(4).tolist()}


def _stored(names: Sequence[str], table: Floats, weights: Any, biases: Any, output: Any) -> Stored:
    arrays = {
        "low": table.min(axis=1),
        "high": table.max(axis=1),
        "weights": weights,
        "biases": biases,
        "output": output,
    }
    rounded = {key: each.astype(float).round(4).tolist() for key, each in arrays.items()}
    return {"signals": list(names), **rounded}

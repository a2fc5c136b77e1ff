"""Gradient descent for the sentence network, whose rows each carry only some of its labels."""

from typing import Any

import numpy as np
from scipy import sparse

from memwell.facts.grams import BUCKETS, SHARING, Grams
from memwell.facts.networks import HEAD_STARTS, Weights, chances
from memwell.models.minilm import Floats

WIDTH, HIDDEN, EPOCHS, BATCH = 48, 192, 16, 64
RATE, GRAM_RATE, DECAY = 0.003, 0.15, 0.05
# Dropping a row's whole meaning teaches the network to screen sentences without the model.
DROP_GRAM, DROP_INPUT, DROP_HIDDEN, DROP_MEANING = 0.6, 0.35, 0.2, 0.3
MEANING_SCALE, SMOOTHING = 3.0, 0.1


def train(grams: list[Grams], meanings: Floats, targets: Floats, seed: int = 0) -> Weights:
    """Fit the network. A row's targets for a head sum to its weight there: 0 if unlabelled."""
    random = np.random.default_rng(seed)

    def start(*shape: int) -> Floats:
        return random.normal(0, shape[0] ** -0.5, shape).astype(np.float32)

    def mask(shape: Any, dropped: float) -> Floats:
        return (random.random(shape, np.float32) > dropped) / np.float32(1 - dropped)

    outputs = targets.shape[1]
    dense = {
        "spelling": start(WIDTH, HIDDEN),
        "meaning": start(meanings.shape[1], HIDDEN) / 4,
        "hidden_bias": np.zeros(HIDDEN, np.float32),
        "output": start(HIDDEN, outputs),
        "output_bias": np.zeros(outputs, np.float32),
    }
    moments = {name: (np.zeros_like(array), np.zeros_like(array)) for name, array in dense.items()}
    table = np.zeros((BUCKETS >> SHARING, WIDTH), np.float32)
    squares = np.full(len(table), 1e-3, np.float32)
    sizes = np.diff(HEAD_STARTS, append=outputs)
    totals = np.repeat(np.add.reduceat(targets, HEAD_STARTS, axis=1), sizes, axis=1)
    targets = (1 - SMOOTHING) * targets + SMOOTHING * totals / np.repeat(sizes, sizes).astype("f")
    batches = [
        batch
        for _ in range(EPOCHS)
        for batch in np.array_split(random.permutation(len(grams)), len(grams) // BATCH)
    ]
    for step, batch in enumerate(batches):
        buckets = np.concatenate([grams[i][0] for i in batch]) >> SHARING
        used, columns = np.unique(buckets, return_inverse=True)
        values = np.concatenate([grams[i][1] for i in batch])
        ends = np.cumsum([0, *(len(grams[i][0]) for i in batch)])
        counts = sparse.csr_matrix((values * mask(len(values), DROP_GRAM), columns, ends))
        spelling = counts @ table[used]
        sense = meanings[batch] * MEANING_SCALE * (random.random((len(batch), 1)) > DROP_MEANING)
        sense *= mask(sense.shape, DROP_INPUT)
        hidden = spelling @ dense["spelling"] + sense @ dense["meaning"] + dense["hidden_bias"]
        gate = (hidden > 0) * mask(hidden.shape, DROP_HIDDEN)
        hidden *= gate
        error = chances(hidden @ dense["output"] + dense["output_bias"]) * totals[batch]
        error -= targets[batch]
        back = error @ dense["output"].T * gate
        gradients = {
            "spelling": spelling.T @ back,
            "meaning": sense.T @ back,
            "hidden_bias": back.sum(axis=0),
            "output": hidden.T @ error,
            "output_bias": error.sum(axis=0),
        }
        pace = min(1, (step + 1) / 50) * (1 - step / len(batches))
        rows = counts.T @ (back @ dense["spelling"].T)
        squares[used] += (rows * rows).mean(axis=1)
        table[used] -= GRAM_RATE * pace * rows / np.sqrt(squares[used, None] + 0.05)
        for name, gradient in gradients.items():
            mean, spread = moments[name]
            mean += 0.1 * (gradient - mean)
            spread += 0.01 * (gradient * gradient - spread)
            dense[name] -= RATE * pace * (mean / (np.sqrt(spread) + 1e-6) + DECAY * dense[name])
    unit = np.abs(table).max() / 127
    return {
        **dense,
        "grams": np.rint(table / unit).astype(np.int8),
        "spelling": dense["spelling"] * unit,
        "meaning": dense["meaning"] * MEANING_SCALE,
    }

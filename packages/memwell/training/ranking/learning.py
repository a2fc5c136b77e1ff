"""Fitting the scorer's nets with PyTorch, in the form in which they are stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, softplus

from memwell.models.minilm import Floats
from memwell.recall.signals.candidates import FEWEST

Stored = dict[str, Any]

_NETS, _UNITS = 4, 16
_STEPS, _BATCH, _RATE, _DECAY = 700, 48, 0.02, 0.005
_DROPOUT = 0.1
"""The share of signals hidden for a question, so that the order leans on no single one."""
_RIDGE = 0.01
_SLACK = 4
"""Evidence is content to share the top with a few others: it need only be among the hits."""


class Committee(nn.Module):
    """Small nets that learn side by side. Each is a layer of tanh units and a weighted sum."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Parameter(torch.randn(width, _NETS * _UNITS) * 0.3 / width**0.5)
        self.biases = nn.Parameter(torch.zeros(_NETS * _UNITS))
        self.output = nn.Parameter(torch.randn(_NETS, _UNITS) * 0.1)
        self.plain = nn.Parameter(torch.zeros(width, _NETS))

    def forward(self, x: Tensor) -> Tensor:
        """Return each net's score for each row of signals."""
        units = torch.tanh(x @ self.hidden + self.biases)
        return units @ torch.block_diag(*self.output).T + x @ self.plain


def ordering(
    names: Sequence[str], tables: Sequence[Floats], labels: Sequence[Floats], weights: Floats
) -> Stored:
    """Fit the order of each question's candidates. What is stored is the mean of the nets."""
    everything = np.concatenate(tables, axis=1)
    mean, spread = everything.mean(axis=1), everything.std(axis=1) + 1e-3
    x = np.zeros((len(tables), FEWEST, len(names)), np.float32)
    y = np.full((len(tables), FEWEST, 1), -1, np.float32)
    for place, (table, label) in enumerate(zip(tables, labels, strict=True)):
        x[place, : len(label)], y[place, : len(label), 0] = (table.T - mean) / spread, label
    nets = _descend(*map(torch.from_numpy, (x, y, weights)))
    hidden, biases, output, plain = (part.detach().numpy() for part in nets.parameters())
    matrix = np.vstack((hidden.T, plain.mean(axis=1))) / spread
    shifts = np.append(biases, 0) - matrix @ mean
    return _stored(names, everything, matrix, shifts, output.ravel() / _NETS)


def _descend(x: Tensor, y: Tensor, weights: Tensor) -> Committee:
    """Minimise a smooth log of each piece of evidence's rank. A label of -1 is padding."""
    torch.manual_seed(0)
    nets = Committee(x.shape[2])
    optimiser = torch.optim.Adam(nets.parameters(), _RATE, (0.9, 0.99), weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min(1, 2 - 2 * n / _STEPS))
    for batch in torch.multinomial(weights, _STEPS * _BATCH, replacement=True).view(_STEPS, -1):
        shown = dropout(torch.ones(_BATCH, 1, x.shape[2]), _DROPOUT)
        scores, labels = nets(x[batch] * shown), y[batch]
        rivals = scores.masked_fill(labels != 0, -30).logsumexp(dim=1, keepdim=True)
        loss = softplus(rivals - scores - np.log(_SLACK)) * labels.clamp(min=0)
        optimiser.zero_grad()
        (loss.sum() / _BATCH).backward()
        optimiser.step()
        schedule.step()
    return nets


def logistic(
    names: Sequence[str],
    table: Floats,
    labels: Floats,
    weights: Floats,
    loss: float | None,
    vectors: tuple[Floats, float] | None = None,
) -> Stored:
    """Fit a weighted sum to the log odds of the labels.

    With a `loss`, zero is then moved to where that share of the positives falls below it.
    `vectors` are further inputs, with one scale for all their dimensions.
    """
    mean, spread = table.mean(axis=1), table.std(axis=1) + 1e-3
    rows, scale = vectors or (np.empty((len(labels), 0)), 1)
    x = np.column_stack(((table.T - mean) / spread, rows * scale))
    share = weights / weights.sum()
    fit, bias = _regress(*(torch.tensor(each, dtype=torch.float32) for each in (x, labels, share)))
    if loss is not None:
        odds, counts = x[labels > 0] @ fit, share[labels > 0]
        lost = np.cumsum(counts[np.argsort(odds)]) / counts.sum()
        bias = -np.sort(odds)[lost > loss][:1]
    row, direction = fit[: len(names)] / spread, fit[len(names) :] * scale
    stored = _stored(names, table, row[None], bias - row @ mean, np.zeros(0))
    return stored | {"direction": direction.astype(float).round(4).tolist()}


def _regress(x: Tensor, y: Tensor, share: Tensor) -> tuple[Floats, Floats]:
    fit, bias = torch.zeros(x.shape[1], requires_grad=True), torch.zeros(1, requires_grad=True)
    rarer = min(share @ y, 1 - share @ y)
    optimiser = torch.optim.LBFGS([fit, bias], max_iter=150, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        error = binary_cross_entropy_with_logits(x @ fit + bias, y, share, reduction="sum")
        total = error / rarer + _RIDGE / 2 * fit.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return fit.detach().numpy(), bias.detach().numpy()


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

"""Fit what `memwell.recall.index.translation` predicts: `python fit_search.py DATA_FOLDER`.

Nothing is labelled. The targets are what MiniLM and the ranker find in each text's English.
"""

import re
import sys
from pathlib import Path

import numpy as np
import texts
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from memwell.models.minilm import Encoder
from memwell.models.reading import Reader, Reading
from memwell.recall.index import tokens, translation
from memwell.recall.query import cues_of

_SCALE = 20
"""A unit vector times this has parts of about 1, on which the nets learn best."""
_HIDDEN, _EPOCHS, _BATCH, _NOISE = 512, 6, 256, 0.15
_SHARPNESS = 15
_SAME_SENTENCE = 0.8
"""The cosine from which a persona's sentence is taken for the translation of an English one."""


def pooled(model: Encoder, some: list[str]) -> Tensor:
    rows = [translation.pooled(model.run(model.tokenize(text))) for text in some]
    return torch.from_numpy(np.concatenate(rows))


def persona_pairs(folder: Path, model: Encoder) -> list[tuple[str, str]]:
    """XPersona does not say which English sentence a translation is of, so take the nearest."""
    english = texts.personas(folder, "en")
    others = [text for code in texts.PERSONA_LANGUAGES for text in texts.personas(folder, code)]
    cosines, nearest = (pooled(model, others) @ pooled(model, english).T).max(dim=1)
    found = zip(others, cosines, nearest, strict=True)
    return [(text, english[place]) for text, cosine, place in found if cosine > _SAME_SENTENCE]


def ridge(x: Tensor, y: Tensor, strength: float) -> nn.Linear:
    x = nn.functional.pad(x, (0, 1), value=1)
    solved = torch.linalg.solve(x.T @ x + strength * torch.eye(x.shape[1]), x.T @ y)
    layer = nn.Linear(x.shape[1] - 1, y.shape[1])
    layer.weight.data, layer.bias.data = solved[:-1].T.contiguous(), solved[-1].clone()
    return layer


def fit_bits(english: list[str], reader: Reader) -> nn.Linear:
    """Regress the bits of each word's first English token on the word's multilingual vector."""
    bits = tokens.vocabulary().bits
    signs = (2 * np.unpackbits(bits, axis=1).astype("f") - 1) * bits.any(axis=1, keepdims=True)
    given, wanted = [], []
    for text in english:
        spans = [match.span() for match in re.finditer(r"\w+|\S", text)]
        ids, _, counts = reader.english.tokenize_words(text, spans)
        given.append(Reading(reader.multilingual(), text).of_words(spans))
        wanted.append(signs[np.array(ids)[counts.cumsum() - counts]])
    return ridge(*(torch.from_numpy(np.concatenate(rows)) for rows in (given, wanted)), 30)


def fit_cues(x: Tensor, english: list[str]) -> nn.Linear:
    """Fit one logistic regression for each cue. Questions count for more than statements."""
    y = torch.tensor([list(cues_of(text.lower()).values()) for text in english]).float()
    weights = torch.tensor([[4.0 if text.endswith("?") else 1.0] for text in english])
    layer = nn.Linear(x.shape[1], y.shape[1])
    optimiser = torch.optim.Adam(layer.parameters(), lr=0.05)
    loss = nn.BCEWithLogitsLoss(weights, pos_weight=torch.tensor(2.0))
    for _ in range(200):
        optimiser.zero_grad()
        (loss(layer(x), y) + 2e-5 * layer.weight.square().sum()).backward()
        optimiser.step()
    return layer


def fit_vector(x: Tensor, y: Tensor) -> dict[str, nn.Linear]:
    """Fit a linear map and a hidden layer beside it.

    A plain regression pulls all texts towards the mean, so unrelated ones would look alike and the
    gate would open for them. The second and third losses keep texts as far apart as MiniLM does.
    """
    direct = ridge(x, _SCALE * y, 10)
    hidden, output = nn.Linear(x.shape[1], _HIDDEN), nn.Linear(_HIDDEN, y.shape[1])
    output.weight.data *= 0.1
    steps = len(x) // _BATCH
    parameters = nn.ModuleList([direct, hidden, output]).parameters()
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=_EPOCHS * steps)
    for _ in range(_EPOCHS):
        for batch in torch.randperm(len(x))[: steps * _BATCH].view(steps, _BATCH):
            given, wanted = x[batch] + _NOISE * torch.randn_like(x[batch]), y[batch]
            made = normalize(direct(given) + output(hidden(given).relu()))
            likeness, across = wanted @ wanted.T, made @ wanted.T
            loss = 1 - across.diag().mean()
            loss += 0.5 * cross_entropy(_SHARPNESS * across, (_SHARPNESS * likeness).softmax(1))
            loss += 30 * (made @ made.T - likeness).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return {"direct": direct, "hidden": hidden, "output": output}


def fit(folder: Path, reader: Reader) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model, plain = reader.multilingual(), texts.english(folder)
    pairs = [(text, text) for text in plain] + texts.translations(folder)
    given, english = map(list, zip(*pairs, *persona_pairs(folder, model), strict=True))
    x = _SCALE * pooled(model, given)
    y = torch.from_numpy(np.array([reader.english.embed(text) for text in english]))
    layers = fit_vector(x, y) | {"cues": fit_cues(x, english), "bits": fit_bits(plain[::2], reader)}
    for name in ("direct", "hidden", "cues"):
        layers[name].weight.data *= _SCALE
    arrays = nn.ModuleDict(layers).half().state_dict()
    np.savez(translation.FILE, **{name: array.numpy() for name, array in arrays.items()})


if __name__ == "__main__":
    fit(Path(sys.argv[1]), Reader.complete())

"""Fit the model that labels a turn's words: `python fit_tagger.py DATA_FOLDER [EPOCHS]`."""

import random
import sys
from collections import defaultdict
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import examples
import networks
import numpy as np
import torch
from combined import combined
from examples import HERE, Example
from passes import Remembering
from torch import Tensor, nn

from memwell.facts import features
from memwell.facts.extract.tagging import TAGGER, prose
from memwell.facts.features import SHAPES, Features
from memwell.facts.kinds import ACTS, LABELS

_FITS = 2
_LONGEST = 110
_WORDS_A_BATCH = 1100
_COMBINED = 18_000
# Real requests are few beside the written ones, and are what a wrong fact mostly comes from.
_WEIGHTS = {
    "assistant-chats": 2.5,
    "oasst": 2.0,
    "arena-hard": 1.5,
    "goemotions": 1.5,
    "sentences": 0.9,
    "combined": 0.6,
}
_ACT_WEIGHT = 1.5
_CASE = [SHAPES.index("title"), SHAPES.index("upper")]


class Encoded(NamedTuple):
    """An example's features, and what is wanted for each of its words."""

    spellings: np.ndarray
    shapes: np.ndarray
    vectors: np.ndarray
    allowed: np.ndarray
    doubt: np.ndarray
    weight: np.ndarray
    flags: np.ndarray
    flag_weights: np.ndarray


def encode(model: Remembering, example: Example) -> Encoded | None:
    sentences = prose(example.text)
    sizes = accumulate(map(len, sentences))
    sentences = [s for s, size in zip(sentences, sizes, strict=True) if size - len(s) < _LONGEST]
    if not sentences:
        return None
    english_share = 0.7 if example.source.startswith(("sentences", "combined")) else 0.2
    own = features.features(model.reading(example.text, english_share), sentences)
    with_earlier = random.random() < 0.5 or any("^" in label.marks for label in example.labels)
    found = features.after(example.earlier if with_earlier else "", own)
    size, skipped = len(found.shapes), len(found.shapes) - len(own.shapes)
    allowed, doubt = np.zeros((size, len(LABELS)), bool), np.zeros(size, np.float32)
    allowed[:, 0] = True
    weight, flags, flag_weights = (np.zeros(s, np.float32) for s in (size, (size, 3), (size, 3)))
    worth = _WEIGHTS.get(example.source, _WEIGHTS.get(example.source.partition("-")[0], 1.0))
    at = skipped
    for words in sentences:
        owners = _owners(example, words)
        for place, label in enumerate(owners):
            row = at + place
            weight[row] = worth * max(owners.count(label), 4) ** -0.75
            flags[row, 0] = place > 0 and label != owners[place - 1]
            flag_weights[row, 0] = 0.5 * worth * (example.exact and place > 0)
            if label:
                allowed[row] = [name in label.name.split() for name in LABELS]
                weight[row] *= _ACT_WEIGHT if label.name in ACTS else 1
                doubt[row] = 0.5 * ("?" in label.marks)
                flags[row, 1:] = "~" in label.marks, "^" in label.marks
                flag_weights[row, 1:] = weight[row] * (example.exact and label.name not in ACTS)
        at += len(words)
    arrays = (found.spellings, found.shapes, found.vectors.astype(np.float16), allowed, doubt)
    return Encoded(*(each[: _LONGEST + 30] for each in (*arrays, weight, flags, flag_weights)))


def _owners(example: Example, words: list[tuple[int, int]]) -> list[examples.Label | None]:
    """Return each word's label. A mark goes with the word before it."""
    owners: list[examples.Label | None] = []
    for start, end in words:
        label = next((x for x in example.labels if x.start < end and start < x.end), None)
        attached = owners and (
            not example.text[start].isalnum() and example.text[start] not in '("“['
        )
        owners.append(owners[-1] if attached else label)
    return owners


def batches(encoded: list[Encoded]) -> list[list[Encoded]]:
    """Group examples of one length, so that nothing is padded."""
    by_length = defaultdict(list)
    for each in random.sample(encoded, len(encoded)):
        size = len(each.weight)
        by_length[size if size < 60 else size - size % 6].append(each)
    made = []
    for size, same in by_length.items():
        count = -(-len(same) * size // _WORDS_A_BATCH)
        made += [same[start::count] for start in range(count)]
    return made


def stacked(batch: list[Encoded]) -> Encoded:
    size = min(len(each.weight) for each in batch)
    columns = zip(*batch, strict=True)
    return Encoded(*(torch.from_numpy(np.stack([a[:size] for a in column])) for column in columns))


def loss(network: nn.Module, batch: list[Encoded]) -> Tensor:
    wanted = stacked(batch)
    if network.training:  # any text could have been typed in lower case
        wanted.shapes[:, :, _CASE] *= torch.rand(len(batch), 1, 1) > 0.25
    output = network(wanted.spellings, wanted.shapes, wanted.vectors.float())
    chances = output[..., : len(LABELS)].log_softmax(2)
    right = chances.masked_fill(~wanted.allowed, -1e4).logsumexp(2)
    labels = -(wanted.weight * ((1 - wanted.doubt) * right + wanted.doubt * chances[..., 0])).sum()
    flags = nn.functional.binary_cross_entropy_with_logits(
        output[..., len(LABELS) :], wanted.flags, wanted.flag_weights, reduction="sum"
    )
    return (labels + flags) / 100


def main(folder: Path, epochs: int) -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    public, written = list(examples.public(folder)), list(examples.written())
    # Only public text is tested on, so the written fifth is not wasted.
    fit = [e for e in public if e.part == "fit"] + [e for e in written if e.part != "tune"]
    fit += examples.single_sentences()
    rows = [row for path in sorted(HERE.glob("pairs/*.tsv")) for row in examples.table(path)]
    statements = sorted({text for label, *texts in rows if label == "ends" for text in texts})
    fit += list(combined(fit, statements, _COMBINED))
    model = Remembering()
    tune = [e for e in public + written if e.part == "tune"]
    fitting, tuning = ([x for e in part if (x := encode(model, e))] for part in (fit, tune))
    print(len(fitting), "turns;", sum(len(each.weight) for each in fitting), "words", flush=True)
    checks = batches(tuning)

    def report(network: nn.Module) -> str:
        return f"loss {sum(float(loss(network, batch)) for batch in checks):.2f}"

    def fitted() -> nn.Module:
        network = networks.Tagger()
        step = partial(loss, network)
        return networks.train(network, partial(batches, fitting), step, epochs, 3e-3, report)

    best = networks.Committee([fitted() for _ in range(_FITS)])
    sample = stacked(fitting[:1])
    inputs = (sample.spellings, sample.shapes, sample.vectors.float())
    networks.export(best, dict(zip(Features._fields, inputs, strict=True)), TAGGER)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 4)

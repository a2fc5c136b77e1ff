"""Fit the three models that label a turn's words: `python fit_tagger.py DATA_FOLDER`."""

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
from examples import HERE, Example, Label
from slotted import moves
from torch import Tensor, nn

from memwell.facts import features
from memwell.facts.extract.tagging import (
    ENGLISH_LAYERS,
    ENGLISH_TAGGER,
    FOREIGN_TAGGER,
    TAGGER,
    prose,
)
from memwell.facts.features import SHAPES, Features
from memwell.facts.kinds import ACTS, LABELS
from memwell.models.minilm import WINDOW, MiniLM
from memwell.models.reading import Reader
from memwell.text.foreign import is_foreign
from memwell.text.sentences import Span

_BASE = "sentence-transformers/all-MiniLM-L6-v2"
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
    "written-asides": 3.0,
    "written-passing": 1.5,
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
    """One for each word or, for the English tagger, the middle layer's for each token."""
    words: np.ndarray
    """The word that each of `vectors` belongs to, or -1 for a marker."""
    allowed: np.ndarray
    doubt: np.ndarray
    weight: np.ndarray
    flags: np.ndarray
    flag_weights: np.ndarray


def encode(reader: Reader, english: bool, example: Example) -> Encoded | None:
    sentences = prose(example.text)
    sizes = accumulate(map(len, sentences))
    sentences = [s for s, size in zip(sentences, sizes, strict=True) if size - len(s) < _LONGEST]
    if not sentences:
        return None
    spans = [span for words in sentences for span in words]
    vectors, words_of = (_tokens if english else _words)(reader, example, spans)
    own = features.features(example.text, sentences, np.zeros((len(spans), MiniLM.dimensions)))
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
    end = min(skipped + words_of.max() + 1, _LONGEST + 30)
    spellings, shapes, *wanted = (
        each[:end] for each in (*found[:2], allowed, doubt, weight, flags, flag_weights)
    )
    words_of = np.where(words_of < 0, -1, words_of + skipped)
    return Encoded(spellings, shapes, vectors.astype(np.float16), words_of, *wanted)


def _words(reader: Reader, example: Example, spans: list[Span]) -> tuple[np.ndarray, np.ndarray]:
    english_share = 0.7 if example.source.startswith(("sentences", "combined")) else 0.2
    reading = examples.reading_of(reader, example.text, english_share)
    return reading.of_words(spans), np.arange(len(spans))


def _tokens(reader: Reader, example: Example, spans: list[Span]) -> tuple[np.ndarray, np.ndarray]:
    ids, _, counts = reader.english.tokenize_words(example.text, spans)
    words = np.arange(len(spans)).repeat(counts)[:WINDOW]
    return reader.english.read(ids[:WINDOW]).middle, np.pad(words, 1, constant_values=-1)


def _owners(example: Example, words: list[Span]) -> list[Label | None]:
    """Return each word's label. A mark goes with the word before it."""
    owners: list[Label | None] = []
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
    """In the result, `words` has each vector's share in each word."""
    size = min(len(each.weight) for each in batch)
    made = {}
    for name, column in zip(Encoded._fields, zip(*batch, strict=True), strict=True):
        by_word = name not in ("vectors", "words")
        tensors = [torch.from_numpy(each[:size] if by_word else each) for each in column]
        made[name] = nn.utils.rnn.pad_sequence(tensors, True, -(name == "words"))
    owns = (made["words"][:, None] == torch.arange(size)[:, None]).float()
    made["words"] = owns / owns.sum(2, keepdim=True).clamp(min=1)
    return Encoded(**made)._replace(vectors=made["vectors"].float())


def loss(network: nn.Module, batch: list[Encoded]) -> Tensor:
    wanted = stacked(batch)
    if network.training:  # any text could have been typed in lower case
        wanted.shapes[:, :, _CASE] *= torch.rand(len(batch), 1, 1) > 0.25
    if isinstance(network, networks.EnglishTagger):
        output = network(*wanted[:4])
    else:
        output = network(wanted.spellings, wanted.shapes, wanted.words @ wanted.vectors)
    chances = output[..., : len(LABELS)].log_softmax(2)
    right = chances.masked_fill(~wanted.allowed, -1e4).logsumexp(2)
    labels = -(wanted.weight * ((1 - wanted.doubt) * right + wanted.doubt * chances[..., 0])).sum()
    flags = nn.functional.binary_cross_entropy_with_logits(
        output[..., len(LABELS) :], wanted.flags, wanted.flag_weights, reduction="sum"
    )
    return (labels + flags) / 100


def main(folder: Path, tagger: Path) -> None:
    english = tagger == ENGLISH_TAGGER
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    public, written = list(examples.public(folder)), list(examples.written())
    if tagger == FOREIGN_TAGGER:
        written += examples.written("chats/foreign")
    # Only public text is tested on, so the written fifth is not wasted.
    fit = [e for e in public if e.part == "fit"] + [e for e in written if e.part != "tune"]
    fit += examples.single_sentences()
    rows = [row for path in sorted(HERE.glob("pairs/*.tsv")) for row in examples.table(path)]
    statements = sorted({text for label, *texts in rows if label == "ends" for text in texts})
    fit += list(combined(fit, statements, _COMBINED))
    homes = {text for home, moved, _ in moves(500) for text in (home, moved)}
    fit += [
        Example("sentences-moves", "", "U", t, (Label(0, len(t), "home"),)) for t in sorted(homes)
    ]
    if not english:  # the other languages are a small part of the text
        fit += [e for e in fit if is_foreign(e.text)]
    tune = [e for e in public + written if e.part == "tune"]
    encoder = partial(encode, Reader.complete(), english)
    fitting, tuning = (
        [x for e in part if not (english and is_foreign(e.text)) and (x := encoder(e))]
        for part in (fit, tune)
    )
    print(len(fitting), "turns;", sum(len(each.weight) for each in fitting), "words", flush=True)
    checks = batches(tuning)

    def report(network: nn.Module) -> str:
        return f"loss {sum(float(loss(network, batch)) for batch in checks):.2f}"

    def fitted(network: nn.Module) -> nn.Module:
        step = partial(loss, network)
        return networks.train(
            network, partial(batches, fitting), step, 3 if english else 4, 3e-3, report
        )

    sample = stacked(fitting[:1])
    arrays = (sample.spellings, sample.shapes, sample.words @ sample.vectors)
    inputs = dict(zip(Features._fields, arrays, strict=True))
    if english:
        best = fitted(networks.EnglishTagger(networks.published(_BASE)))
        networks.export(best.tagger, inputs, ENGLISH_TAGGER)
        networks.export(best.pretrained, {"middle": sample.vectors}, ENGLISH_LAYERS)
        networks.quantize(ENGLISH_LAYERS)
    else:
        members = [fitted(networks.Tagger()) for _ in range(_FITS)]
        networks.export(networks.Committee(members), inputs, tagger)


if __name__ == "__main__":
    for each in (TAGGER, FOREIGN_TAGGER, ENGLISH_TAGGER):
        main(Path(sys.argv[1]), each)

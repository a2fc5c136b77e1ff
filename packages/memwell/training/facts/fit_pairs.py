"""Fit the models that relate two statements: `python fit_pairs.py DATA_FOLDER`."""

import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import corpora
import examples
import networks
import numpy as np
import torch
from examples import HERE, Part, part_of, table
from slotted import moves, slotted
from torch import Tensor, nn

from memwell.facts.features import SHAPES
from memwell.facts.kinds import KINDS, RELATIONS
from memwell.facts.relate import pairs
from memwell.models.reading import Reader
from memwell.text.foreign import is_foreign

_BASE = "sentence-transformers/paraphrase-MiniLM-L3-v2"
_EPOCHS, _PAIRS_A_BATCH = 4, 24
_CASE = [SHAPES.index("title"), SHAPES.index("upper")]
_OTHER_KINDS = 3000
_ROUGH_SHARE = 0.2
_SLOTTED = 4200
_MANY = ("like", "self", "people", "pet", "project")
_DENIES = re.compile(
    r"(?i)\b(?:no|not|never|used|hate|dislike|quit|stop\w*|favou?rite|any ?more)\b|n't|\d"
)
_CHANGES = re.compile(r"(?i)\b(?:now|longer|more|stop\w*|off|forget|drop\w*|again|back|quit)\b")
_SOMETIMES = (
    *(f"on {day}days" for day in ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")),
    *("at weekends", "in winter", "when I travel", "on bad days", "at night", "on holiday"),
)
_AGAIN = (
    "{} now",
    "now {}",
    "{}",
    "as I said, {}",
    "{} and {}",
    "actually {}",
    "{} these days",
    "yeah {}",
)


class Pair(NamedTuple):
    """`label` may list several relations, of which any is right."""

    label: str
    older: str
    newer: str
    part: Part


def written() -> Iterator[Pair]:
    for path in sorted(HERE.glob("pairs/*.tsv")):
        for label, older, newer in table(path):
            pair = Pair(label, older, newer, "tune" if part_of(older) == "tune" else "fit")
            yield from [pair] * (2 if len(path.stem) == 2 else 1)  # other languages have few


def exceptions(updates: list[Pair]) -> Iterator[Pair]:
    """A new value that holds only at some times ends nothing."""
    rng = random.Random(0)
    for pair in updates:
        if pair.part == "fit" and pair.older.startswith("I ") and re.search(r"\d", pair.older):
            other = re.sub(r"\d+", str(rng.choice((2, 5, 10, 15, 25, 40, 75))), pair.older, count=1)
            when = rng.choice(_SOMETIMES)
            newer = rng.choice(
                (f"{when[0].upper()}{when[1:]} {other}", f"{other.rstrip('.')} {when}")
            )
            yield Pair("link", pair.older, newer, "fit")


def mined(folder: Path) -> Iterator[Pair]:
    """Pairs from the public chats that an earlier model thought related, labelled by position."""
    chats = cache(lambda corpus: corpora.load(folder, corpus))

    def text(corpus: str, position: str) -> str:
        id, place, start, end = position.rsplit(":", 3)
        return chats(corpus)[id][int(place)].text[int(start) : int(end)]

    for path in sorted(HERE.glob("labels/pairs/*.tsv")):
        for label, older, newer in table(path):
            part = examples.Example(path.stem, older.rsplit(":", 3)[0], "U", "").part
            # These are the hard cases, so they come up more often than other rough pairs.
            pair = Pair(label, text(path.stem, older), text(path.stem, newer), part)
            yield from [pair] * (3 if " " in label else 1)


def unrelated(folder: Path, written_pairs: list[Pair]) -> Iterator[Pair]:
    """Facts that end nothing of each other: those of one chat, and a change to something else."""
    rng = random.Random(0)
    by_speaker, by_kind = defaultdict(list), defaultdict(list)
    for e in (*examples.public(folder), *examples.written()):
        for label in e.labels if e.part == "fit" else ():
            if label.name in KINDS and e.text.isascii():
                by_kind[label.name].append(e.text[label.start : label.end])
                if not e.source.startswith("written"):
                    by_speaker[e.source, e.conversation, e.who].append(by_kind[label.name][-1])
    for said in by_speaker.values():
        for older, newer in pairwise(said):
            yield Pair("none link same", older, newer, "fit")
    apart = ("name", "home", "work", "health", "diet", "rule", "pet", "project")
    for _ in range(_OTHER_KINDS // 2):
        older, newer = (rng.choice(by_kind[kind]) for kind in rng.sample(apart, 2))
        yield Pair("none link", older, newer, "fit")
    # One can hold any number of these, and a request to forget names its own subject.
    for kind in ("like", "like", "self", "people"):
        for _ in range(_OTHER_KINDS // 8):
            yield Pair("none link same", *rng.sample(by_kind[kind], 2), "fit")
    for kinds in (("rule", "language"), ("rule", "rule"), ("rule", "guard"), ("health", "health")):
        plain = [[text for text in by_kind[kind] if not _CHANGES.search(text)] for kind in kinds]
        for _ in range(_OTHER_KINDS // 3):
            yield Pair("none link same", *rng.sample(list(map(rng.choice, plain)), 2), "fit")
    english = [pair for pair in written_pairs if pair.part == "fit" and not is_foreign(pair.newer)]
    for pair in english:
        if pair.label in ("back", "ends"):
            kind = rng.choice(("like", "self", "self", "people"))
            yield Pair("none link", rng.choice(by_kind[kind]), pair.newer, "fit")
        # An update to one of two statements leaves the other true.
        if pair.label == "ends" and len(pair.older) < 50 and rng.random() < 0.2:
            other = rng.choice([text for text in rng.sample(by_kind["self"], 30) if len(text) < 50])
            both = (text.rstrip(" .!") for text in rng.sample([pair.older, other], 2))
            yield Pair("link", rng.choice((", ", " and ")).join(both), pair.newer, "fit")


def alike(folder: Path, read: Callable[[str], pairs.Read]) -> Iterator[Pair]:
    """Real statements that are close in meaning and deny nothing, which is what fools the model."""
    rng = random.Random(0)
    stated = [
        (e.text[x.start : x.end], x.name)
        for e in examples.public(folder)
        for x in e.labels
        if e.part == "fit" and x.name in KINDS and e.text.isascii()
    ]
    many = [text for text, kind in stated if kind in _MANY and not _DENIES.search(text)]
    vectors = np.array([read(text).vector for text in many])
    for newer, likeness in zip(many, vectors @ vectors.T, strict=True):
        for older in np.argsort(-likeness)[[1, rng.randint(2, 12)]]:
            yield Pair("none link same", many[older], newer, "fit")
    # Saying the same again, with more or less around it, ends nothing of any kind.
    for text, _ in stated:
        more = rng.choice(_AGAIN).format(text.rstrip(" .!"), rng.choice(many))
        yield Pair("none link same", *rng.sample([text, more], 2), "fit")


def _padded(arrays: list[np.ndarray]) -> Tensor:
    shape = np.max([each.shape for each in arrays], axis=0)
    made = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for row, each in zip(made, arrays, strict=True):
        row[: each.shape[0], : each.shape[1]] = each
    return torch.from_numpy(made)


def _start(base: str, reader: Reader, reads: list[tuple[str, pairs.Read]]) -> networks.PairModel:
    """Start each word where the pretrained layers expect it: at the mean of its tokens' rows."""
    pretrained = networks.published(base)
    network, table = networks.PairModel(pretrained), pretrained["embeddings.word_embeddings.weight"]
    given = torch.from_numpy(np.concatenate([read.features.vectors for _, read in reads]))
    words = (text[a:b] for text, _ in reads for a, b in pairs.words_of(text))
    wanted = torch.stack(
        [table[reader.english.tokenize(word[:100]) or [0]].mean(0) for word in words]
    )
    given = torch.cat((given, torch.ones(len(given), 1)), 1)
    solved = torch.linalg.solve(given.T @ given + torch.eye(given.shape[1]), given.T @ wanted)
    network.words.meaning.load_state_dict({"weight": 1.4 * solved[:-1].T, "bias": solved[-1]})
    return network


def main(folder: Path, seed: int, path: Path) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    reader = Reader.complete()
    read = cache(lambda text: pairs.read(examples.reading_of(reader, text, 0.3)))
    own = list(written())
    every = [*own, *mined(folder), *unrelated(folder, own), *alike(folder, read)]
    every += [Pair(*row, "fit") for row in slotted(_SLOTTED)]
    for home, moved, other in moves(400):
        every += [Pair("ends", home, moved, "fit"), Pair("none", home, other, "fit")]
    every += exceptions([pair for pair in every if pair.label == "ends"])
    fitting, tuning = ([pair for pair in every if pair.part == part] for part in ("fit", "tune"))
    tuning = [pair for pair in tuning if " " not in pair.label]
    print(len(fitting), "pairs", flush=True)

    def batches(some: list[Pair]) -> list[list[Pair]]:
        def size(pair: Pair) -> float:
            return len(read(pair.older).stems) + len(read(pair.newer).stems) + 2 * random.random()

        ordered = sorted(some, key=size)
        return [ordered[at : at + _PAIRS_A_BATCH] for at in range(0, len(some), _PAIRS_A_BATCH)]

    def drawn() -> list[Pair]:
        """Pairs with a rough label are many and mostly easy, so each epoch takes some of them."""
        return [pair for pair in fitting if " " not in pair.label or random.random() < _ROUGH_SHARE]

    def feed(batch: list[Pair]) -> dict[str, Tensor]:
        rows = [pairs.inputs(read(pair.older), read(pair.newer)) for pair in batch]
        return {name: _padded([row[name] for row in rows]) for name in rows[0]}

    def loss(network: nn.Module, batch: list[Pair]) -> Tensor:
        given = feed(batch)
        given["shapes"][:, :, _CASE] *= torch.rand(len(batch), 1, 1) > 0.3
        allowed = torch.tensor([[r in pair.label.split() for r in RELATIONS] for pair in batch])
        with torch.autocast("cpu", torch.bfloat16):
            chances = network(*given.values()).float().log_softmax(1)
        return -chances.masked_fill(~allowed, -1e4).logsumexp(1).sum() / _PAIRS_A_BATCH

    def report(network: nn.Module) -> str:
        checks = batches(tuning)
        chances = torch.cat([network(*feed(batch).values()).softmax(1) for batch in checks])
        wanted = torch.tensor([RELATIONS.index(pair.label) for batch in checks for pair in batch])
        ends, right = chances[:, RELATIONS.index("ends")], wanted == RELATIONS.index("ends")
        scores = ((t, right[ends > t], ends[right] > t) for t in (0.5, 0.8, 0.9, 0.95))
        each = (f"{t}: {a.float().mean():.2f}, {b.float().mean():.2f}" for t, a, b in scores)
        overall = (chances.argmax(1) == wanted).float().mean()
        return f"{overall:.2f} right; endings right and found above {'; '.join(each)}"

    sample = list(dict.fromkeys(text for pair in fitting for text in pair[1:3] if text.isascii()))
    network = _start(_BASE, reader, [(text, read(text)) for text in sample[:8000]])
    best = networks.train(
        network, lambda: batches(drawn()), lambda batch: loss(network, batch), _EPOCHS, 2e-4, report
    )
    networks.export(best, feed(fitting[:1]), path)
    networks.quantize(path)


if __name__ == "__main__":
    for number, model in enumerate(pairs.PAIR_MODELS):
        main(Path(sys.argv[1]), number, model)

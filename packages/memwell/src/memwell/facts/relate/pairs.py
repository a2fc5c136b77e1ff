"""Running the pair model: what a newer statement does to an older one."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from memwell.facts.features import Features, features
from memwell.facts.kinds import RELATIONS
from memwell.models.minilm import Floats, MiniLM, unit
from memwell.models.reading import Reading
from memwell.text.words import analyse, word_spans

PAIR_MODELS = [Path(__file__).parents[1] / f"data/pairs_{number}.onnx" for number in (1, 2)]
"""Two fits of one model. Each is sure of some wrong endings, but seldom of the same ones."""
_WORTH_A_SECOND = 0.2

WORDS = 64
"""How much of a statement is read."""


class Read(NamedTuple):
    """A statement, read by itself."""

    features: Features
    stems: npt.NDArray[np.int64]
    """A number for each word's stem, or 0 for a stop word."""
    provisional: bool

    @property
    def vector(self) -> Floats:
        return unit(self.features.vectors.mean(axis=0))


def words_of(text: str) -> list[tuple[int, int]]:
    return word_spans(text, 0, 20 * WORDS)[:WORDS]


def read(reading: Reading) -> Read:
    text = reading.text
    words = words_of(text)
    if not words:
        return read(Reading(reading.model, "."))
    stems = [next(iter(analyse(text[start:end]).terms), 0) for start, end in words]
    found = features(text, [words], reading.of_words(words))
    return Read(found, np.array(stems, np.int64), reading.provisional)


def inputs(older: Read, newer: Read) -> dict[str, npt.NDArray[np.generic]]:
    """Return a row for an opening marker, the older's words, a marker, and the newer's words.

    The columns of `pairing`: a word; each of the two markers; in the newer; its stem is in the
    other statement; its highest cosine to a word there.
    """
    split = len(older.stems) + 2
    old, new = slice(1, split - 1), slice(split, split + len(newer.stems))
    rows = {}
    for name, one, other in zip(Features._fields, older.features, newer.features, strict=True):
        rows[name] = np.zeros((new.stop, one.shape[1]), one.dtype)
        rows[name][old], rows[name][new] = one, other
    equal = (older.stems[:, None] == newer.stems) & (newer.stems > 0)
    alike = unit(older.features.vectors) @ unit(newer.features.vectors).T
    pairing = np.zeros((new.stop, 6), np.float32)
    pairing[0, 1] = pairing[old.stop, 2] = pairing[new, 3] = 1
    for side, axis in ((old, 1), (new, 0)):
        pairing[side, 0], pairing[side, 4], pairing[side, 5] = 1, equal.any(axis), alike.max(axis)
    return {**rows, "pairing": pairing}


def chances(model: MiniLM, older: Read, newer: Read) -> dict[str, float]:
    """Return the chance of each of `RELATIONS`."""
    feed = {name: array[None] for name, array in inputs(older, newer).items()}
    outputs = []
    for path in PAIR_MODELS:
        outputs.append(model.network(path).run(None, feed)[0][0])
        odds = np.exp((mean := np.mean(outputs, axis=0)) - mean.max())
        found = dict(zip(RELATIONS, (odds / odds.sum()).tolist(), strict=True))
        if found["ends"] + found["back"] < _WORTH_A_SECOND:
            break
    return found

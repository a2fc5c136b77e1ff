"""Fit the map from the multilingual model's token vectors to MiniLM's: `fit_words.py DATA_FOLDER`.

It is one ridge regression. Its rows are the words of English texts, as both models read them, and
whole translated sentences beside their English. The fact models read the mapped vectors, so they
and `fit_search.py` have to be fitted again after this.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import texts

from memwell.models import files
from memwell.models.download import download
from memwell.models.loader import loader_for
from memwell.models.minilm import Encoder, Floats
from memwell.models.multilingual import WORD_MAP, Multilingual
from memwell.models.reading import Reading

_SENTENCE_WEIGHT = 3.0
"""A sentence's row is scaled by this, since there are far fewer sentences than words."""
_RIDGE = 100.0
_WIDTH = Encoder.dimensions


def unmapped() -> Multilingual:
    folder = files.cached_folder(source=files.MULTILINGUAL)
    download(files.MULTILINGUAL, folder)
    same = {"word_map": np.eye(_WIDTH, dtype="f"), "word_shift": np.zeros(_WIDTH, "f")}
    return Multilingual(folder, same)


def rows(folder: Path, source: Encoder, target: Encoder) -> Iterator[tuple[Floats, Floats, float]]:
    """Yield some rows of each model, and their weight."""
    for text in texts.english(folder)[::2]:
        spans = [match.span() for match in re.finditer(r"\w+|\S", text)]
        yield Reading(source, text).of_words(spans), Reading(target, text).of_words(spans), 1.0
    for text, english in texts.translations(folder):
        pooled = (model.run(model.tokenize(t)) for model, t in ((source, text), (target, english)))
        yield *(each.mean(axis=0, keepdims=True) for each in pooled), _SENTENCE_WEIGHT


def fit(folder: Path, source: Encoder, target: Encoder) -> None:
    given, wanted, weights = zip(*rows(folder, source, target), strict=True)
    scale = np.repeat(np.float32(weights), list(map(len, given)))[:, None]
    x = np.pad(np.concatenate(given), ((0, 0), (0, 1)), constant_values=1) * scale
    y = np.concatenate(wanted) * scale
    solved = np.linalg.solve(x.T @ x + _RIDGE * np.eye(_WIDTH + 1), x.T @ y).astype(np.float16)
    np.savez(WORD_MAP, word_map=solved[:-1], word_shift=solved[-1])


if __name__ == "__main__":
    fit(Path(sys.argv[1]), unmapped(), loader_for().require())

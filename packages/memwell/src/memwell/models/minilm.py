"""The English embedding model, MiniLM, and what it has in common with the multilingual one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from memwell.models import files
from memwell.models.runtime import Session
from memwell.models.tensors import Tensors
from memwell.models.tokenizer import Tokenizer

Floats = npt.NDArray[np.float32]

WINDOW = 160
"""Tokens in one pass through a model."""
LONGEST_WORD = 100
"""Characters of a word that are read."""

GRAPH = Path(__file__).with_name("data") / "english.onnx"
INDEX = GRAPH.with_suffix(".json")
VOCABULARY = "embeddings.word_embeddings.weight_quantized"
MIDDLE = 3
"""The fact tagger has its own copy of the layers after this many."""

_UNKNOWN, _CLS, _SEP = 100, 101, 102


def unit(vector: Floats) -> Floats:
    """Scale a vector, or each row of a matrix, to length one."""
    length = np.sqrt(np.square(vector).sum(axis=-1, keepdims=True))
    scaled: Floats = vector / np.maximum(length, np.float32(1e-9))
    return scaled


class WordTokens(NamedTuple):
    ids: list[int]
    places: npt.NDArray[np.intp]
    """The places in `ids` of the first word's tokens, then those of the second, and so on."""
    counts: npt.NDArray[np.intp]
    """How many tokens each word has: at least one."""


class Pass(NamedTuple):
    """A vector for each token, between those of the opening and closing markers."""

    last: Floats
    middle: Floats | None = None
    """The same after `MIDDLE` layers. Only the English model gives them."""


class Encoder(ABC):
    """A built-in model. The vectors of both are in MiniLM's space, so they can be compared.

    Safe to share between threads. Each text runs alone, so no vector depends on a batch.
    """

    dimensions = 384

    def __init__(self) -> None:
        # Kept here so that they share this model's fate in a forked child.
        self.network = cache(Session)
        """Opens one of the small fitted models that read this model's vectors."""

    @abstractmethod
    def tokenize(self, text: str) -> list[int]:
        """Return the text's token ids, without the markers that `run` adds."""

    @abstractmethod
    def tokenize_words(self, text: str, spans: Sequence[tuple[int, int]]) -> WordTokens:
        """Tokenize only these words of the text."""

    @abstractmethod
    def read(self, ids: list[int]) -> Pass: ...

    def run(self, ids: list[int]) -> Floats:
        """Return a vector for each token, between those of the opening and closing markers."""
        return self.read(ids).last

    def embed(self, text: str) -> Floats:
        """Return the unit vector of the text's first window."""
        return unit(self.run(self.tokenize(text)[:WINDOW]).mean(axis=0))


class MiniLM(Encoder):
    """Runs the downloaded weights in a graph of our own, since theirs hides the middle layers."""

    name = files.ENGLISH.repository
    """Stands in the store for the vectors of both built-in models."""

    def __init__(self, folder: Path, tokenizer: Tokenizer | None = None) -> None:
        super().__init__()
        self._tokenizer = tokenize = tokenizer or Tokenizer(folder)
        self._word_ids = lru_cache(maxsize=8192)(lambda word: tokenize(word) or [_UNKNOWN])
        files.check_size(folder, files.ENGLISH.files[0])
        tensors = Tensors(folder / files.WEIGHTS, INDEX)
        layers = {name: tensors.whole(name) for name in tensors.names if name != VOCABULARY}
        self._session = Session(GRAPH, layers)
        del layers
        # Read last and kept outside the graph, so that two copies are never in memory at once.
        self._vocabulary = tensors.whole(VOCABULARY)

    def tokenize(self, text: str) -> list[int]:
        return self._tokenizer(text)

    def tokenize_words(self, text: str, spans: Sequence[tuple[int, int]]) -> WordTokens:
        words = [self._word_ids(text[start:end][:LONGEST_WORD]) for start, end in spans]
        ids = [id for word in words for id in word]
        return WordTokens(ids, np.arange(len(ids)), np.fromiter(map(len, words), np.intp))

    def read(self, ids: list[int]) -> Pass:
        rows = self._vocabulary.take([[_CLS, *ids, _SEP]], axis=0)
        last, middle = self._session.run(None, {"rows": rows})
        return Pass(last[0], middle[0])

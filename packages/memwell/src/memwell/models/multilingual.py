"""The model for text that is not English, with its vectors mapped into the English model's space.

The hub has this model as plain tensors. A graph without weights ships with memwell, and the
weights are quantized as they are loaded. The vocabulary stays on the disk.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece

from memwell.models import files
from memwell.models.minilm import LONGEST_WORD, Encoder, Floats, Pass, WordTokens
from memwell.models.runtime import Session
from memwell.models.tensors import Tensors, fitted

GRAPH = Path(__file__).with_name("data") / "multilingual.onnx"
WORD_MAP = GRAPH.with_name("word_map.npz")

_START, _END, _UNKNOWN = 0, 2, 3
_STEPS = 63
"""Weights have seven bits: with eight, sums overflow on processors that have only AVX2."""


class Multilingual(Encoder):
    """`word_map` replaces the fitted map of token vectors, in order to fit a new one."""

    def __init__(self, folder: Path, word_map: Mapping[str, Floats] | None = None) -> None:
        super().__init__()
        self._pieces: Any = sentencepiece.SentencePieceProcessor()
        self._pieces.LoadFromSerializedProto((folder / files.PIECES).read_bytes())
        self._tensors = tensors = Tensors(folder / files.TENSORS)
        self._positions = tensors.whole("embeddings.position_embeddings.weight")
        self._positions += tensors.whole("embeddings.token_type_embeddings.weight")[0]
        self._session = Session(GRAPH, {**_quantized(tensors), **(word_map or fitted(WORD_MAP))})

    def tokenize(self, text: str) -> list[int]:
        return _model_ids(self._pieces.encode(text))

    def tokenize_words(self, text: str, spans: Sequence[tuple[int, int]]) -> WordTokens:
        # The words are tokenized together, since in Chinese one token may cover several of them.
        joined, starts, ends = _joined(text, spans)
        found = self._pieces.encode(joined, out_type="offset_mapping")
        if not found["ids"]:
            return WordTokens([_UNKNOWN], np.zeros_like(starts), np.ones_like(starts))
        token_starts, token_ends = np.array(found["offsets"], np.intp).T
        first = token_ends.searchsorted(starts, "right").clip(max=len(token_ends) - 1)
        counts = (token_starts.searchsorted(ends) - first).clip(min=1)
        places = np.arange(counts.sum()) + (first - (counts.cumsum() - counts)).repeat(counts)
        return WordTokens(_model_ids(found["ids"]), places, counts)

    def read(self, ids: list[int]) -> Pass:
        rows = self._tensors.rows("embeddings.word_embeddings.weight", [_START, *ids, _END])
        rows += self._positions[: len(rows)]
        return Pass(self._session.run(None, {"embeddings": rows[None]})[0][0])


def _model_ids(ids: list[int]) -> list[int]:
    """The model's vocabulary is the tokenizer's, shifted by one for its own markers."""
    return [id + 1 if id else _UNKNOWN for id in ids]


def _joined(text: str, spans: Sequence[tuple[int, int]]) -> tuple[str, Any, Any]:
    """Return the words with a space for each gap between them, and their starts and ends there."""
    parts, starts, ends, length, last = [], [], [], 0, spans[0][0]
    for start, end in spans:
        word = text[start:end][:LONGEST_WORD]
        parts.append(word if start == last else f" {word}")
        length, last = length + len(parts[-1]), end
        starts.append(length - len(word))
        ends.append(length)
    return "".join(parts), np.array(starts, np.intp), np.array(ends, np.intp)


def _quantized(tensors: Tensors) -> dict[str, Any]:
    """Return the layers' weights, under the names that the graph gives them."""
    weights: dict[str, Any] = {}
    for name in tensors.names:
        if name.startswith(("encoder.", "embeddings.LayerNorm")):
            weights[name] = tensor = tensors.whole(name)
            if tensor.ndim == 2:
                scales = np.abs(tensor).max(axis=1) / _STEPS
                weights[name.replace(".weight", ".scales")] = scales
                tensor /= scales[:, None]
                weights[name] = np.rint(tensor, out=tensor).astype(np.int8).T.copy()
    return weights

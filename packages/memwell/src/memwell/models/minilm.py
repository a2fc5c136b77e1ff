"""The built-in embedding model: MiniLM, quantized, on ONNX Runtime."""

import os
from pathlib import Path

# Otherwise the import starts an uploader and writes a device id in the home folder.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Otherwise numpy's idle threads spin on the other cores for as long as the model takes to load.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")

import numpy as np
import numpy.typing as npt
import onnxruntime

from memwell.models import files
from memwell.models.tokenizer import Tokenizer

Floats = npt.NDArray[np.float32]

WINDOW = 160
"""Tokens in one pass through the model."""

_CLS, _SEP = 101, 102


def unit(vector: Floats) -> Floats:
    """Scale a vector, or each row of a matrix, to length one."""
    length = np.sqrt(np.square(vector).sum(axis=-1, keepdims=True))
    scaled: Floats = vector / np.maximum(length, np.float32(1e-9))
    return scaled


class MiniLM:
    """Safe to share between threads. Each text runs alone, so no vector depends on a batch."""

    name = "Xenova/all-MiniLM-L6-v2"
    dimensions = 384

    def __init__(self, folder: Path, tokenizer: Tokenizer | None = None) -> None:
        self.tokenize = tokenizer or Tokenizer(folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            str(folder / files.WEIGHTS), options, providers=["CPUExecutionProvider"]
        )

    def run(self, ids: list[int]) -> Floats:
        """Return a vector for each token, between those of the opening and closing markers."""
        row = np.array([[_CLS, *ids, _SEP]], dtype=np.int64)
        feed = {
            "input_ids": row,
            "attention_mask": np.ones_like(row),
            "token_type_ids": np.zeros_like(row),
        }
        vectors: Floats = self._session.run(None, feed)[0][0]
        return vectors

    def embed(self, text: str) -> Floats:
        """Return the unit vector of the text's first window."""
        return unit(self.run(self.tokenize(text)[:WINDOW]).mean(axis=0))

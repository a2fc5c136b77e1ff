"""The built-in embedding model: MiniLM, quantized, on ONNX Runtime."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]

WINDOW = 160
"""Tokens in one pass through the model."""

_CLS, _SEP = 101, 102


def unit(vector: Floats) -> Floats:
    """Scale a vector, or each row of a matrix, to length one."""
    length: Floats = np.linalg.norm(vector, axis=-1, keepdims=True)
    return vector / np.maximum(length, np.float32(1e-9))


class MiniLM:
    """Safe to share between threads. Each text runs alone, so no vector depends on a batch."""

    name = "Xenova/all-MiniLM-L6-v2"
    dimensions = 384

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        # Otherwise the import starts an uploader and writes a device id in the home folder.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )
        loaded: Any = tokenizers.Tokenizer.from_file(str(tokenizer))
        if hasattr(loaded, "compile"):  # tokenizers 1.0 changed its API
            loaded.truncation = loaded.padding = None
            loaded = loaded.compile()
        else:
            loaded.no_truncation()
            loaded.no_padding()
        self._tokenizer = loaded

    def tokenize(self, text: str) -> list[int]:
        """Return the text's token ids, without the markers that `run` adds."""
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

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

"""The built-in embedding model: MiniLM, quantized, on ONNX Runtime."""

import contextlib
import os
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tokenizers

from integrations_common.threads import start_daemon

# Otherwise the import starts an uploader and writes a device id in the home folder.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Floats = npt.NDArray[np.float32]

WINDOW = 160
"""Tokens in one pass through the model."""

_CLS, _SEP = 101, 102


def unit(vector: Floats) -> Floats:
    """Scale a vector, or each row of a matrix, to length one."""
    length = np.sqrt(np.square(vector).sum(axis=-1, keepdims=True))
    scaled: Floats = vector / np.maximum(length, np.float32(1e-9))
    return scaled


def _tokenizer(file: Path) -> Any:
    loaded: Any = tokenizers.Tokenizer.from_file(str(file))
    if hasattr(loaded, "compile"):  # tokenizers 1.0 changed its API
        loaded.truncation = loaded.padding = None
        return loaded.compile()
    loaded.no_truncation()
    loaded.no_padding()
    return loaded


class MiniLM:
    """Safe to share between threads. Each text runs alone, so no vector depends on a batch."""

    name = "Xenova/all-MiniLM-L6-v2"
    dimensions = 384

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        loaded: list[Any] = []

        def load_aside() -> None:
            with contextlib.suppress(Exception):  # it is tried again below, to raise there
                loaded.append(_tokenizer(tokenizer))

        # Both loads release the GIL.
        thread = start_daemon("memwell-tokenizer", load_aside)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                str(weights), options, providers=["CPUExecutionProvider"]
            )
        finally:
            if thread:
                thread.join()
        self._tokenizer = loaded[0] if loaded else _tokenizer(tokenizer)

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

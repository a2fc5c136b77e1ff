"""memwell's model files, run as memwell runs them (one thread, no padding) for the others."""

from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from systems import Setup

DIMENSIONS = 384
_TOKENS = 256  # what the model's authors cut a text to


class MiniLM:
    def __init__(self, setup: Setup) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            setup.weights, options, providers=["CPUExecutionProvider"]
        )
        self._tokenizer = Tokenizer.from_file(str(setup.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_TOKENS)

    def __call__(self, text: str) -> Any:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        feed = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, {"input_ids": ids, **feed})[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

"""Reading tensors from a safetensors file, a few rows at a time.

The `safetensors` package maps the file into memory. Every page that it touched would then count
towards the process's size, and the multilingual model's vocabulary alone has 384 MB.
"""

import json
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from memwell.models.minilm import Floats


def fitted(path: Path) -> dict[str, Floats]:
    """Return the arrays of one of our own fitted files, which are stored as float16."""
    with np.load(path) as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays}


class Tensors:
    """Safe to share between threads. Only float32 tensors can be read."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        size = int.from_bytes(self._file.read(8), "little")
        self._header = json.loads(self._file.read(size))
        self._start = 8 + size

    @property
    def names(self) -> list[str]:
        return list(self._header)

    def whole(self, name: str) -> Floats:
        tensor = np.empty(self._header[name]["shape"], np.float32)
        self._fill(tensor, name, 0)
        return tensor

    def rows(self, name: str, numbers: Sequence[int]) -> Floats:
        rows = np.empty((len(numbers), self._header[name]["shape"][1]), np.float32)
        for row, number in zip(rows, numbers, strict=True):
            self._fill(row, name, number * row.nbytes)
        return rows

    def _fill(self, array: Floats, name: str, offset: int) -> None:
        with self._lock:
            self._file.seek(self._start + self._header[name]["data_offsets"][0] + offset)
            if self._file.readinto(array.data) != array.nbytes:
                raise EOFError(f"{self._file.name} is cut short.")

"""Reading a model's tensors from its file, a few rows at a time.

The `safetensors` package maps the file into memory. Every page that it touched would then count
towards the process's size, and the multilingual model's vocabulary alone has 384 MB.
"""

import json
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

_TYPES = {"F32": np.float32, "I8": np.int8, "U8": np.uint8}


def fitted(path: Path) -> dict[str, npt.NDArray[np.float32]]:
    """Return the arrays of one of our own fitted files, which are stored as float16."""
    with np.load(path) as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays}


class Tensors:
    """Safe to share between threads.

    For a file that is not in the safetensors format, `index` stands in for that format's header.
    """

    def __init__(self, path: Path, index: Path | None = None) -> None:
        self._file = path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        size = 0 if index else int.from_bytes(self._file.read(8), "little")
        self._header = json.loads(index.read_bytes() if index else self._file.read(size))
        self._start = self._file.tell()

    @property
    def names(self) -> list[str]:
        return list(self._header)

    def whole(self, name: str) -> npt.NDArray[Any]:
        about = self._header[name]
        tensor = np.empty(about["shape"], _TYPES[about["dtype"]])
        self._fill([(tensor, 0)], name)
        return tensor

    def rows(self, name: str, numbers: Sequence[int]) -> npt.NDArray[Any]:
        about = self._header[name]
        rows = np.empty((len(numbers), about["shape"][1]), _TYPES[about["dtype"]])
        self._fill([(row, n * row.nbytes) for row, n in zip(rows, numbers, strict=True)], name)
        return rows

    def _fill(self, arrays: list[tuple[npt.NDArray[Any], int]], name: str) -> None:
        """Read each array from its offset within the tensor."""
        start = self._start + self._header[name]["data_offsets"][0]
        with self._lock:
            for array, offset in arrays:
                self._file.seek(start + offset)
                if self._file.readinto(array.data) != array.nbytes:
                    raise EOFError(f"{self._file.name} is cut short.")

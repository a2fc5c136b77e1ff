"""ONNX Runtime, imported without its telemetry."""

import ctypes
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
# On a CPU these fused operators are slower than their parts: by a quarter of a multilingual pass.
_SLOWER = ["SkipLayerNormFusion", "BiasGeluFusion"]


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """Otherwise the import starts an uploader and writes a device id in the home folder.

    There is no other switch for that. It is unset again, so that no child process inherits it.
    """
    is_ours = _NO_TELEMETRY not in os.environ
    os.environ.setdefault(_NO_TELEMETRY, "1")
    try:
        yield
    finally:
        if is_ours:
            os.environ.pop(_NO_TELEMETRY, None)


with _without_telemetry():
    import onnxruntime


class Session:
    """A graph that runs on the calling thread. `weights` are those that its file leaves out."""

    def __init__(self, path: Path, weights: Mapping[str, Any] | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # A pattern is planned and kept for each length of text, which costs RAM and saves no time.
        options.enable_mem_pattern = False
        # Or the weights would take room in the runtime's arena, which grows by doubling.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
        # The runtime copies these as it loads the graph.
        values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, (weights or {}).values()))
        if weights:
            options.add_external_initializers(list(weights), values)
        session = onnxruntime.InferenceSession(
            str(path), options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER
        )
        self.run = session.run
        _return_freed_memory()


def _return_freed_memory() -> None:
    """Loading frees a copy of the weights, which glibc would keep for the loading thread alone."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)

"""The built-in models' files, and where they are: in a folder, or in the hub's cache."""

import os
from pathlib import Path
from typing import NamedTuple


class File(NamedTuple):
    name: str
    size: int
    sha256: str


class Source(NamedTuple):
    """A model on the Hugging Face hub.

    The revision is pinned, because stored vectors and fitted weights fit only these exact files.
    """

    repository: str
    revision: str
    files: tuple[File, ...]
    subfolder: str = ""
    """Where its files are within `MEMWELL_MODEL_DIR`."""

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


WEIGHTS, TOKENIZER = FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
TENSORS, PIECES = "model.safetensors", "sentencepiece.bpe.model"

ENGLISH = Source(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    (
        File(WEIGHTS, 22972370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
        File(TOKENIZER, 711661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    ),
)
MULTILINGUAL = Source(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    (
        File(PIECES, 5069051, "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865"),
        File(
            TENSORS, 470641600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"
        ),
    ),
    "multilingual",
)


def cached_folder(cache: Path | None = None, source: Source = ENGLISH) -> Path:
    """Return where the hub's cache keeps a model, whether or not it is there yet."""
    # The cache's layout is documented, and asking the hub's client would import an HTTP stack.
    from huggingface_hub.constants import HF_HUB_CACHE

    models = "models--" + source.repository.replace("/", "--")
    return Path(cache or HF_HUB_CACHE) / models / "snapshots" / source.revision


def folder_of(source: Source, model_dir: Path | None, cache: Path | None) -> Path:
    """Return a model's folder under the settings of those names."""
    return model_dir / source.subfolder if model_dir else cached_folder(cache, source)


def sizes(folder: Path, source: Source = ENGLISH) -> list[int | None]:
    """Return each file's size, or None where it cannot be read."""
    places = (folder / file.name for file in source.files)
    return [place.stat().st_size if os.access(place, os.R_OK) else None for place in places]


def missing(folder: Path, source: Source = ENGLISH) -> list[str]:
    found = zip(source.files, sizes(folder, source), strict=True)
    return [file.name for file, size in found if size is None]


def check_size(folder: Path, file: File) -> None:
    """Refuse another model's file under the same name, whose weights would lie elsewhere."""
    if (size := (folder / file.name).stat().st_size) != file.size:
        raise ValueError(f"{folder / file.name} has {size:,} bytes instead of {file.size:,}.")

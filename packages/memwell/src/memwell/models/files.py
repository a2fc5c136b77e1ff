"""Finding the model's files: in a folder, in the hub's cache, or by download."""

import os
from pathlib import Path

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Pinned, because stored vectors and fitted weights are only right for these exact files.
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
WEIGHTS, TOKENIZER = FILES = ("onnx/model_quantized.onnx", "tokenizer.json")

_SWITCHES = ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_XET")


def cached_folder(cache: Path | None = None) -> Path:
    """Return where the hub's cache keeps the model, whether or not it is there yet."""
    # The cache's layout is documented, and asking the hub's client would import an HTTP stack.
    from huggingface_hub.constants import HF_HUB_CACHE

    models = "models--" + REPOSITORY.replace("/", "--")
    return Path(cache or HF_HUB_CACHE) / models / "snapshots" / REVISION


def sizes(folder: Path) -> list[int | None]:
    """Return each file's size, or None where it cannot be read."""
    places = (folder / name for name in FILES)
    return [place.stat().st_size if os.access(place, os.R_OK) else None for place in places]


def missing(folder: Path) -> list[str]:
    return [name for name, size in zip(FILES, sizes(folder), strict=True) if size is None]


def download(cache: Path | None = None) -> None:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    # The client's telemetry and its Xet transfers write in the home folder whatever `cache` is.
    # It has no argument for either, so both are off for as long as this download takes.
    before = {name: getattr(constants, name) for name in _SWITCHES if hasattr(constants, name)}
    vars(constants).update(dict.fromkeys(before, True))
    try:
        # With no network this fails at once, where a download would retry for half a minute.
        get_hf_file_metadata(hf_hub_url(REPOSITORY, TOKENIZER, revision=REVISION), token=False)
        for name in FILES:
            hf_hub_download(REPOSITORY, name, revision=REVISION, cache_dir=cache, token=False)
    finally:
        vars(constants).update(before)

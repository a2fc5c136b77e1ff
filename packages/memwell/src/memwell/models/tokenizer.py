"""The built-in model's tokenizer. It needs no numpy, so it can load while that is imported."""

from pathlib import Path
from typing import Any

import tokenizers

from memwell.models import files


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        loaded: Any = tokenizers.Tokenizer.from_file(str(folder / files.TOKENIZER))
        if hasattr(loaded, "compile"):  # tokenizers 1.0 changed its API
            loaded.truncation = loaded.padding = None
            loaded = loaded.compile()
        else:
            loaded.no_truncation()
            loaded.no_padding()
        self._encode = loaded.encode

    def __call__(self, text: str) -> list[int]:
        """Return the text's token ids, without the markers that the model adds."""
        return list(self._encode(text, add_special_tokens=False).ids)

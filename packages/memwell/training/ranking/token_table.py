"""Rebuild memwell/recall/index/tokens.npy from the built-in model: `python token_table.py`.

Each token is read alone, and the signs of its centred vector are kept. The rows of tokens that
carry no meaning are zero.
"""

import json
import re

import numpy as np

from memwell.models import files
from memwell.models.minilm import MiniLM
from memwell.recall.index import tokens
from memwell.text import lexicon


def main() -> None:
    model, tokenizer = MiniLM(files.cached_folder()), files.cached_folder() / files.TOKENIZER
    vocabulary: dict[str, int] = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    meaningful = [
        number
        for token, number in vocabulary.items()
        if re.fullmatch(r"(##)?[a-z0-9]+", token) and token not in lexicon.ENGLISH_STOP
    ]
    vectors = np.array([model.run([number]).mean(axis=0) for number in meaningful])
    table = np.zeros((len(vocabulary), model.dimensions // 8), np.uint8)
    table[meaningful] = np.packbits(vectors > vectors.mean(axis=0), axis=1)
    np.save(tokens.FILE, table)


if __name__ == "__main__":
    main()

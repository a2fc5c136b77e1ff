"""Counting the runs of letters that tell the languages of the Latin script apart."""

import numpy as np
import numpy.typing as npt
from tables import PAIRS, SENTENCES, STATEMENTS

from memwell.text.languages import BITS, LATIN, buckets


def fit_languages() -> npt.NDArray[np.int8]:
    texts = [
        *(row[1:] for row in SENTENCES if row[0] not in ("code", "quoted")),
        *(row[2:] for row in STATEMENTS),
        *((row[1], text) for row in PAIRS for text in row[2:]),
    ]
    counts = np.zeros((1 << BITS, len(LATIN)))
    for language, text in texts:
        if language in LATIN:
            np.add.at(counts[:, LATIN.index(language)], buckets(text), 1)
    shares = counts / counts.sum(axis=0) + 0.1 / len(counts)
    relative = np.log(shares / shares.max(axis=1, keepdims=True))
    return np.rint(8 * relative).clip(-127).astype(np.int8)

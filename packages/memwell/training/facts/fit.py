"""Regenerate the weights of `memwell.distil`. Needs scikit-learn, and takes a few minutes."""

from functools import cache

import numpy as np
from fit_languages import fit_languages
from fit_pairs import crossed, fit_pairs, neighbours, told_together, unseen_profiles, written
from fit_sentences import fit
from tables import HERE

from memwell.models import files
from memwell.models.minilm import WINDOW, Floats, MiniLM

TARGET = HERE.parents[1] / "src/memwell/distil"


def main() -> None:
    model = MiniLM(files.cached_folder())

    @cache
    def tokens(text: str) -> Floats:
        return model.run(model.tokenize(text)[:WINDOW])

    fit_languages().tofile(TARGET / "languages.bin")  # First: all that follows reads it.
    profiles = unseen_profiles(tokens)
    pairs = fit_pairs(profiles, [*written(), *crossed(), *told_together(), *neighbours(profiles)])
    np.savez(TARGET / "weights.npz", **fit(tokens), **pairs)


if __name__ == "__main__":
    main()

"""Regenerate the weights of `memwell.distil`. Needs scikit-learn, and takes a few minutes."""

from functools import cache

import numpy as np
from fit_pairs import crossed, fit_pairs, neighbours, told_together, unseen_profiles, written
from fit_sentences import fit
from tables import HERE

from memwell.models import files
from memwell.models.minilm import WINDOW, Floats, MiniLM


def main() -> None:
    model = MiniLM(*files.paths(files.cached_folder()))

    @cache
    def tokens(text: str) -> Floats:
        return model.run(model.tokenize(text)[:WINDOW])

    profiles = unseen_profiles(tokens)
    pairs = fit_pairs(profiles, [*written(), *crossed(), *told_together(), *neighbours(profiles)])
    np.savez(HERE.parents[1] / "src/memwell/distil/weights.npz", **fit(tokens), **pairs)


if __name__ == "__main__":
    main()

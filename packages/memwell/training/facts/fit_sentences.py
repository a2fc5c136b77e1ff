"""Fitting the network that judges one sentence."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from descent import train
from tables import HERE, rows

from memwell.distil.grams import Grams, grams
from memwell.distil.networks import CATEGORIES, FORMS, FRAMES, Weights, meaning
from memwell.distil.words import wording
from memwell.models.minilm import Floats, MiniLM

Tokens = Callable[[str], Floats]

SENTENCES = rows(*sorted(HERE.parent.glob("sentences/*.tsv")))
STATEMENTS = rows(HERE / "topics.tsv")
PAIRS = rows(HERE / "pairs.tsv")
TOPICS = sorted({topic for row in STATEMENTS for topic in row[0].split("+")})
OUTPUTS = [
    *(("lasting", name) for name in ("no", "yes")),
    *(("category", name) for name in CATEGORIES),
    *(("frame", name) for name in FRAMES),
    *(("form", name) for name in FORMS),
    *(("topic", name) for name in TOPICS),
]


def labels() -> Iterator[tuple[str, str, str, float]]:
    """Yield each text with a head, its label there and the label's weight."""
    for label, _, text in SENTENCES:
        yield text, "lasting", "yes" if label in CATEGORIES else "no", 1
        if label in CATEGORIES:
            yield text, "category", label, 0.4
        # Some requests and role plays are frames, though none is labelled as one.
        if label not in ("quoted", "roleplay", "hypothetical"):
            yield text, "frame", "plain", 0.05 if label == "request" else 0.3
    for text, lasts in run_together():
        yield text, "lasting", "yes" if lasts else "no", 0.15 if lasts else 0.3
    for frame, _, text in rows(HERE / "frames.tsv"):
        yield text, "frame", frame, 1.5
        yield text, "lasting", "no", 0.5
    for topics, form, _, text in STATEMENTS:
        yield text, "lasting", "yes", 0.4 * (topics != "wish")
        yield text, "form", form, 0.6
        for topic in topics.split("+"):
            yield text, "topic", topic, 1.5 / len(topics.split("+"))
    for text in sorted({text for row in PAIRS for text in row[2:]}):
        yield text, "lasting", "yes", 0.3


def run_together() -> Iterator[tuple[str, bool]]:
    """Yield statements typed in one breath with a question or a request, and whether they last."""
    chance = random.Random(0)
    asks = defaultdict(list)
    for label, language, text in SENTENCES:
        if label in ("question", "request") and len(text) < 50:
            asks[language].append(text[0].lower() + text[1:])
    for label, language, text in chance.sample(SENTENCES, len(SENTENCES) // 4):
        if label in ("identity", "people", "work", "preference", "transient", "chatter"):
            joint = chance.choice([", ", " "])
            yield text.rstrip(".。") + joint + chance.choice(asks[language]), label in CATEGORIES


@cache
def inputs(tokens: Tokens, text: str) -> tuple[Grams, Floats | None]:
    words = wording(text)
    return grams(words), meaning(tokens(text)) if words.language == "en" else None


def fit(tokens: Tokens, unseen: frozenset[str] = frozenset()) -> Weights:
    """Fit on all the texts but the unseen."""
    targets: defaultdict[str, Floats] = defaultdict(lambda: np.zeros(len(OUTPUTS), np.float32))
    for text, head, label, weight in labels():
        if text not in unseen:
            targets[text][OUTPUTS.index((head, label))] = weight
    found = [inputs(tokens, text) for text in targets]
    nothing = np.zeros(2 * MiniLM.dimensions, np.float32)
    meanings = np.stack([nothing if sense is None else sense for _, sense in found])
    weights = train([each for each, _ in found], meanings, np.stack(list(targets.values())))
    return {**weights, "topics": np.array(TOPICS)}

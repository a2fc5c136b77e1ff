"""Fitting the network that judges one sentence."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import numpy.typing as npt
from descent import train
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from tables import HERE, PAIRS, SENTENCES, STATEMENTS, rows

from memwell.facts.grams import BUCKETS, Grams, grams
from memwell.facts.networks import CATEGORIES, FORMS, FRAMES, Weights, meaning
from memwell.models.minilm import Floats, MiniLM
from memwell.text.wording import wording

Tokens = Callable[[str], Floats]

LINEAR_SHARE = 0.3
NAMES = ["Ada", "Ben", "Carla", "Dev", "Elena", "Femi", "Greg", "Hana", "Ivan", "Jo", "Kim"]
NAMES += ["Luis", "Maria", "Nate", "Omar", "Pat", "Sam", "Tina"]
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
    for text, lasts in wrapped():
        yield text, "lasting", "yes" if lasts else "no", 0.4
    for text in addressed():
        yield text, "lasting", "no", 0.5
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


def wrapped() -> Iterator[tuple[str, bool]]:
    """Yield statements under a label or inside a request, and whether they last there."""
    chance = random.Random(0)
    lasting, passing = defaultdict(list), defaultdict(list)
    for label, language, text in SENTENCES:
        if len(text) < 60 and not set(text) & set(":：?？"):
            if label in ("identity", "people", "work", "preference"):
                lasting[language].append(text.rstrip(".。!"))
            elif label == "transient":
                passing[language].append(text.rstrip(".。!"))
    for whose, language, wrapper in rows(HERE / "wrappers.tsv"):
        for text in chance.sample(lasting[language], 6):
            yield wrapper.format(text), whose == "own"
        if whose == "own":
            yield from ((wrapper.format(t), False) for t in chance.sample(passing[language], 2))


def addressed() -> Iterator[str]:
    """Yield small talk with a name in it, since names otherwise come mostly with facts."""
    chance = random.Random(0)
    for label, language, text in SENTENCES:
        if label == "chatter" and language == "en" and text[-1] in ".!":
            yield f"{text[:-1]}, {chance.choice(NAMES)}{text[-1]}"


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
    spellings, wanted = [each for each, _ in found], np.stack(list(targets.values()))
    return {
        **train(spellings, meanings, wanted),
        **fit_linear(spellings, wanted[:, 1] > 0, wanted[:, :2].sum(axis=1)),
        "topics": np.array(TOPICS),
    }


def fit_linear(spellings: list[Grams], lasts: npt.NDArray[np.bool_], weights: Floats) -> Weights:
    """Fit a logistic regression that leans on the n-grams which favour one class."""
    buckets, values = map(np.concatenate, zip(*spellings, strict=True))
    ends = np.cumsum([0, *(len(each) for each, _ in spellings)])
    table = sparse.csr_matrix((values, buckets, ends), (len(spellings), BUCKETS))
    table.sum_duplicates()
    yes, no = ((table[side].getnnz(axis=0) + 1) / side.sum() for side in (lasts, ~lasts))
    scale = np.abs(np.log(yes / no)) ** 0.5 + 0.3
    model = LogisticRegression(C=10, solver="liblinear", dual=True, max_iter=500, random_state=0)
    model.fit(table @ sparse.diags(scale), lasts, weights)
    slopes = LINEAR_SHARE * model.coef_[0] * scale
    unit = np.abs(slopes).max() / 32767
    return {
        "linear": np.rint(slopes / unit).astype(np.int16),
        "linear_unit": np.array(unit),
        "linear_bias": np.array(LINEAR_SHARE * model.intercept_[0]),
    }

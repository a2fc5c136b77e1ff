"""Fitting the network that tells whether a newer fact ends an older one."""

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

import numpy as np
from fit_sentences import PAIRS, SENTENCES, STATEMENTS, Tokens, fit, inputs
from sklearn.neural_network import MLPClassifier

from memwell.distil.evidence import Profile, evidence, profile
from memwell.distil.networks import CATEGORIES, Weights, judge
from memwell.distil.outline import outline
from memwell.distil.traits import pack
from memwell.distil.updates import may_end
from memwell.distil.words import wording
from memwell.models.minilm import unit

Example = tuple[str, str, bool, float]
"""Older, newer, whether it ends, and the example's weight."""

FOLDS, MEMBERS = 6, 6
LASTING = [text for label, _, text in SENTENCES if label in CATEGORIES]
# Two states of these can be one fact in other words, or hold together.
LOOSE = {"diet", "partner", "smoking", "alcohol", "coffee", "study", "housing", "household"}
LOOSE |= {"reply-length", "units", "tone", "layout", "shift", "workplace", "children", "role"}
# A change in one of these may or may not end the others.
ENTANGLED = [
    {"home", "country", "address", "housing", "household", "timezone"},
    {"employer", "role", "employer+role", "study", "salary", "manager"},
    {"vehicle", "commute"},
    {"computer", "os"},
    {"name", "surname"},
    {"cloud", "region"},
    {"household", "partner"},
]


def unseen_profiles(tokens: Tokens) -> dict[str, Profile]:
    """Profile each text by a network that never saw it, as it will be with users' facts."""
    texts = sorted({*LASTING, *(r[3] for r in STATEMENTS), *(t for r in PAIRS for t in r[2:])})
    random.Random(0).shuffle(texts)
    profiles = {}
    for fold in range(FOLDS):
        weights = fit(tokens, frozenset(texts[fold::FOLDS]))
        for text in texts[fold::FOLDS]:
            judgement = judge(weights, *inputs(tokens, text))
            vector = unit(tokens(text).mean(axis=0))
            profiles[text] = profile(text, pack(weights, vector, judgement, outline(wording(text))))
    return profiles


def crossed() -> Iterator[Example]:
    """Pair the statements of each language, within a topic and across topics."""
    chance = random.Random(0)
    groups = defaultdict(list)
    for topic, form, language, text in STATEMENTS:
        groups[language, topic].append((form, text))
    for (_, topic), group in groups.items():
        found = []
        for (old_form, old), (form, new) in permutations(group, 2):
            if form == "several":
                found.append((old, new, False))
            elif old_form == "state" and (form == "change" or topic not in LOOSE):
                found.append((old, new, True))
        for old, new, ends in chance.sample(found, min(len(found), 2 * len(group))):
            yield old, new, ends, 0.2
    for (language, topic), group in groups.items():
        apart = {topic}.union(*(topics for topics in ENTANGLED if topic in topics))
        others = [row[3] for row in STATEMENTS if row[2] == language and row[0] not in apart]
        for _, new in group:
            yield from ((old, new, False, 0.1) for old in chance.sample(others, 3))
    for language, topic in groups:
        if topic in ("home", "employer", "role"):
            kinds = (
                ["origin", "past", "travel", "wish"] if topic == "home" else ["past", "sideline"]
            )
            asides = [text for kind in kinds for _, text in groups.get((language, kind), [])]
            for _, text in groups[language, topic]:
                for aside in chance.sample(asides, min(len(asides), 2)):
                    yield from ((text, aside, False, 0.2), (aside, text, False, 0.1))


def neighbours(profiles: dict[str, Profile]) -> Iterator[Example]:
    """Pair each lasting sentence with the closest ones, which nearly always hold beside it."""
    vectors = np.stack([profiles[text].vector for text in LASTING])
    for new, row in zip(LASTING, vectors @ vectors.T, strict=True):
        for old in (LASTING[at] for at in np.argsort(-row)[1:4]):
            before, after = profiles[old].traits, profiles[new].traits
            shared = sum(p * after.topics.get(topic, 0) for topic, p in before.topics.items())
            if shared < 0.1 or min(before.forms[2], after.forms[2]) > 0.5:
                yield old, new, False, 0.05


def written() -> list[Example]:
    return [(old, new, relation == "ends", 1) for relation, _, old, new in PAIRS]


def fit_pairs(profiles: dict[str, Profile], examples: list[Example]) -> Weights:
    """Fit several small networks, and join them into one that averages their log odds."""
    usable = [e for e in examples if may_end(profiles[e[0]].outline, profiles[e[1]].outline)]
    olds, news, ends, weights = zip(*usable, strict=True)
    table = np.stack([evidence(profiles[a], profiles[b]) for a, b in zip(olds, news, strict=True)])
    members = [
        MLPClassifier((24,), alpha=0.05, learning_rate_init=0.004, tol=1e-3, random_state=seed)
        for seed in range(MEMBERS)
    ]
    for member in members:
        member.fit(table, ends, sample_weight=np.array(weights))
    return {
        "pair_hidden": np.hstack([member.coefs_[0] for member in members]),
        "pair_hidden_bias": np.hstack([member.intercepts_[0] for member in members]),
        "pair_output": np.hstack([member.coefs_[1][:, 0] for member in members]) / MEMBERS,
        "pair_output_bias": np.mean([member.intercepts_[1][0] for member in members]),
    }

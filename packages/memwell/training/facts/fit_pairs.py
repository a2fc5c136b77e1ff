"""Fitting the models that tell whether a newer fact ends an older one."""

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

import numpy as np
from fit_sentences import Tokens, fit, inputs
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from tables import HERE, PAIRS, SENTENCES, STATEMENTS, rows

from memwell.facts.networks import CATEGORIES, TREE_DEPTH, Weights, judge
from memwell.facts.outline import outline
from memwell.facts.relate.evidence import (
    WORD_BITS,
    Profile,
    evidence,
    exchanged,
    profile,
    shared_topic,
    things,
)
from memwell.facts.relate.safeguards import may_end
from memwell.facts.traits import pack
from memwell.models.minilm import Floats, unit
from memwell.text.languages import Hashes
from memwell.text.wording import wording

Example = tuple[str, str, bool, float]
"""Older, newer, whether it ends, and the example's weight."""

FOLDS, TREES, RATE, WORD_SCALE = 3, 300, 0.05, 0.5
STORIES = rows(HERE / "stories.tsv")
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
    paired = (text for row in PAIRS for text in row[2:])
    texts = sorted({*LASTING, *paired, *(row[-1] for row in STATEMENTS + STORIES)})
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
            elif topic not in LOOSE and not {"stop", "not"} & wording(old).cues:
                found.append((old, new, True))  # One change is ended by the next.
        for old, new, ends in chance.sample(found, min(len(found), 3 * len(group))):
            yield old, new, ends, 0.15
    for (language, topic), group in groups.items():
        apart = {topic}.union(*(topics for topics in ENTANGLED if topic in topics))
        others = [row[3] for row in STATEMENTS if row[2] == language and row[0] not in apart]
        for _, new in group:
            yield from ((old, new, False, 0.06) for old in chance.sample(others, 3))
    for language, topic in groups:
        if topic in ("home", "employer", "role"):
            kinds = (
                ["origin", "past", "travel", "wish"] if topic == "home" else ["past", "sideline"]
            )
            asides = [text for kind in kinds for _, text in groups.get((language, kind), [])]
            for _, text in groups[language, topic]:
                for aside in chance.sample(asides, min(len(asides), 2)):
                    yield from ((text, aside, False, 0.2), (aside, text, False, 0.1))


def told_together() -> Iterator[Example]:
    """Pair the sentences of one story, which share a theme and all stay true."""
    for (theme, old), (other, new) in permutations(STORIES, 2):
        if theme == other:
            yield old, new, False, 0.3


def neighbours(profiles: dict[str, Profile]) -> Iterator[Example]:
    """Pair each lasting sentence with the closest ones, which nearly always hold beside it."""
    olds = [*LASTING, *sorted({row[2] for row in PAIRS})]
    news = [*LASTING[::2], *sorted({row[3] for row in PAIRS})]
    labelled = {(row[2], row[3]) for row in PAIRS}
    vectors = np.stack([profiles[text].vector for text in olds])
    for new in news:
        for old in (olds[at] for at in np.argsort(-(vectors @ profiles[new].vector))[:4]):
            if old == new or (old, new) in labelled or _share_a_thing(profiles[old], profiles[new]):
                continue
            before, after = profiles[old].traits, profiles[new].traits
            shared = shared_topic(profiles[old], profiles[new])
            if shared < 0.1 or min(before.forms[2], after.forms[2]) > 0.5:
                yield old, new, False, 0.025


def _share_a_thing(old: Profile, new: Profile) -> bool:
    return bool(things(old.outline) & things(new.outline))


def written() -> list[Example]:
    return [
        (old, new, relation == "ends", 0.3 if relation == "same" else 1)
        for relation, _, old, new in PAIRS
    ]


def fit_pairs(profiles: dict[str, Profile], examples: list[Example]) -> Weights:
    usable = [each for each in examples if may_end(profiles[each[0]], profiles[each[1]])]
    _, _, ends, weights = map(np.array, zip(*usable, strict=True))
    pairs = [(profiles[old], profiles[new]) for old, new, _, _ in usable]
    table = np.stack([evidence(*pair) for pair in pairs])
    words = [exchanged(*pair) for pair in pairs]
    return {**fit_trees(table, ends, weights), **fit_linear(table, words, ends, weights)}


def fit_linear(table: Floats, words: list[Hashes], ends: Floats, weights: Floats) -> Weights:
    starts = np.cumsum([0, *map(len, words)])
    values = np.full(starts[-1], WORD_SCALE)
    shape = len(words), 1 << WORD_BITS
    counts = sparse.csr_matrix((values, np.concatenate(words), starts), shape)
    model = LogisticRegression(solver="liblinear", random_state=0)
    model.fit(sparse.hstack([table, counts]), ends, weights)
    slopes, by_word = np.split(model.coef_[0], [table.shape[1]])
    return {
        "pair_slopes": slopes.astype(np.float32),
        "pair_words": (WORD_SCALE * by_word).astype(np.float16),
        "pair_bias": np.array(model.intercept_[0]),
    }


def fit_trees(table: Floats, ends: Floats, weights: Floats) -> Weights:
    """Fit boosted trees, and lay all their nodes out in flat arrays."""
    booster = GradientBoostingClassifier(
        n_estimators=TREES,
        learning_rate=RATE,
        max_depth=TREE_DEPTH,
        max_features=0.12,
        subsample=0.7,
        min_samples_leaf=8,
        init="zero",
        random_state=0,
    ).fit(table, ends, sample_weight=weights)
    trees = [stage[0].tree_ for stage in booster.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        both = np.stack([tree.children_left, tree.children_right], axis=1)
        children.append(root + np.where(both < 0, np.arange(tree.node_count)[:, None], both))
    return {
        "tree_roots": roots.astype(np.int32),
        "tree_children": np.concatenate(children).ravel().astype(np.int32),
        "tree_features": np.concatenate([t.feature.clip(0) for t in trees]).astype(np.uint8),
        "tree_thresholds": np.concatenate([t.threshold for t in trees]).astype(np.float32),
        "tree_values": RATE * np.concatenate([t.value.ravel() for t in trees]).astype(np.float32),
    }

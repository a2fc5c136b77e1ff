"""An index over plain texts, as the engine would fill it."""

import zlib
from functools import cache

import numpy as np

from memwell.models.loader import loader_for
from memwell.models.minilm import MiniLM, unit
from memwell.models.reading import Reading
from memwell.recall.index.terms import keywords
from memwell.recall.index.vectors import from_embedder, from_reading
from memwell.recall.search import Index
from memwell.settings import Settings

DAY = 86_400_000_000

CHORES = [
    f"{verb} the {thing}."
    for verb in ("Clean", "Return", "Label", "Measure", "Insure")
    for thing in ("ladder", "freezer", "curtains", "trailer", "bookshelf", "aquarium")
]


@cache
def minilm():
    return MiniLM(loader_for(Settings.from_environment().model_dir).folder)


class Random:
    """An embedder that knows nothing."""

    name = "random"

    def __init__(self, dimensions=8):
        self.dimensions = dimensions

    def embed_all(self, texts):
        seeds = [np.random.default_rng(zlib.crc32(text.encode())) for text in texts]
        return unit(np.array([seed.normal(size=self.dimensions) for seed in seeds], np.float32))


@cache
def stored(text, role, model):
    if isinstance(model, MiniLM):
        return from_reading(Reading(model, text), role)
    return model and from_embedder(model, [text])[0]


def row(n, text, model, chat=None, role="user", speaker=None, day=0, group=None):
    return (n, chat, role, speaker, day * DAY, group, keywords(text), stored(text, role, model))


def deleted(n):
    return (n, None, "user", None, 0, None, None, None)


def index_of(rows):
    index = Index()
    index.apply(rows)
    return index


def search(index, text, model, limit=10, exclude=()):
    query = index.parse(text)
    if model:
        query.embed(model)
    return index.search(query, limit, exclude)


def numbers(rows, text, model, **options):
    return [match.n for match in search(index_of(rows), text, model, **options)]


def recall(texts, text, model):
    return [
        texts[n] for n in numbers([row(*each, model) for each in enumerate(texts)], text, model)
    ]

from functools import cache

from memwell.facts.extract.statements import describe, extract
from memwell.facts.relate.judging import Judge
from memwell.facts.relate.limits import Claim
from memwell.models.loader import loader_for
from memwell.models.reading import Reader
from memwell.text.foreign import is_foreign

both_models = cache(Reader.complete)


@cache
def model():
    return loader_for().require()


def reader(*texts):
    """Only the tests of other languages load the multilingual model."""
    return both_models() if any(map(is_foreign, texts)) else Reader(model())


def statements(text):
    return extract(reader(text).reading(text)).statements


def facts(text):
    return [text[each.start : each.end] for each in statements(text)]


def verdict(older, newer, years=(2025, 2025)):
    chosen = reader(older, newer)
    told = zip((older, newer), years, strict=True)
    return Judge(chosen).verdict(
        *(Claim(t, year, describe(chosen.reading(t)).kind) for t, year in told)
    )

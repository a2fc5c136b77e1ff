from functools import cache

from memwell.facts.extract.statements import extract
from memwell.facts.relate.judging import Claim, Judge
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
    return Judge(reader(older, newer)).verdict(Claim(older, years[0]), Claim(newer, years[1]))

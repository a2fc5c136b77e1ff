from functools import cache

from memwell.facts.extract.statements import describe, extract
from memwell.facts.relate.updates import Claim
from memwell.models.loader import loader_for
from memwell.models.reading import Reading
from memwell.settings import Settings


@cache
def model():
    return loader_for(Settings.from_environment().model_dir).require()


def statements(text):
    return extract(Reading(model(), text))


def facts(text):
    return [text[each.start : each.end] for each in statements(text)]


def claim(text):
    return Claim(text, describe(Reading(model(), text)).traits)

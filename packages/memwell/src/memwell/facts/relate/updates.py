"""Whether a fact repeats an older one, ends it, or holds beside it."""

from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from memwell.facts.networks import fitted, odds_of_ending
from memwell.facts.relate.candidates import SimilarFacts
from memwell.facts.relate.evidence import evidence, exchanged, profile, size
from memwell.facts.relate.homes import is_new_home
from memwell.facts.relate.restatement import plain_words, same_sense
from memwell.facts.relate.safeguards import may_end
from memwell.facts.relate.timing import happened_outside

__all__ = ["Claim", "Relation", "SimilarFacts", "relate"]

# The log odds from which a fact ends another. They rise with each content word past the few that
# a plain update has, since talk around one theme looks like an update more often the longer it is.
_SURE, _PLAIN, _PER_WORD = 0.33, 6, 0.35
# They also rise where the two only just passed for facts: a remark ends no other remark.
_FIRM, _PER_DOUBT = 0.7, 5

# A new fact is compared with each of its candidates in turn.
_profile = lru_cache(maxsize=1024)(profile)


class Claim(NamedTuple):
    text: str
    traits: bytes
    year: int = 0
    """When it was said, if that is known."""


class Relation(Enum):
    SAME = "same"
    ENDS = "ends"
    BOTH = "both"


@lru_cache(maxsize=32)  # Each pair is asked first whether it repeats, then whether it ends.
def relate(older: Claim, newer: Claim) -> Relation:
    """Relate two facts of one speaker, given in the order of their dates."""
    old, new = _profile(older.text, older.traits), _profile(newer.text, newer.traits)
    if plain_words(older.text) == plain_words(newer.text):
        return Relation.SAME
    if same_sense(old, new):
        return Relation.SAME
    if not may_end(old, new) or happened_outside(old, new, older.year, newer.year):
        return Relation.BOTH
    if is_new_home(old, new):
        return Relation.ENDS
    needed = _SURE + _PER_WORD * max(0, size(old.outline) + size(new.outline) - _PLAIN)
    needed += _PER_DOUBT * max(0, _FIRM - old.traits.lasting * new.traits.lasting)
    odds = odds_of_ending(fitted(), evidence(old, new), exchanged(old, new))
    return Relation.ENDS if odds > needed else Relation.BOTH

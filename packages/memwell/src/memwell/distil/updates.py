"""Whether a fact repeats an older one, ends it, or holds beside it.

Losing a true fact is the worst mistake, so a few firm limits stand around the fitted network.
"""

from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from memwell.distil.candidates import Candidates
from memwell.distil.evidence import CHANGE_CUES, evidence, profile
from memwell.distil.networks import fitted, odds_of_ending
from memwell.distil.outline import Outline
from memwell.distil.restatement import same_sense, same_words

__all__ = ["Candidates", "Claim", "Relation", "relate"]

_SURE = 0.9
"""The log odds from which a fact ends another."""

# A new fact is compared with each of its candidates in turn.
_profile = lru_cache(maxsize=128)(profile)


class Claim(NamedTuple):
    text: str
    traits: bytes


class Relation(Enum):
    SAME = "same"
    ENDS = "ends"
    BOTH = "both"


def relate(older: Claim, newer: Claim) -> Relation:
    """Relate two facts of one speaker, given in the order of their dates."""
    old, new = _profile(*older), _profile(*newer)
    if old.traits.gist == new.traits.gist and same_words(older.text, newer.text):
        return Relation.SAME
    length = max(len(older.text), len(newer.text))
    if same_sense(old.wording, new.wording, float(old.vector @ new.vector), length):
        return Relation.SAME
    if may_end(old.outline, new.outline) and odds_of_ending(fitted(), evidence(old, new)) > _SURE:
        return Relation.ENDS
    return Relation.BOTH


def may_end(old: Outline, new: Outline) -> bool:
    other_person = old.relatives and new.relatives and not old.relatives & new.relatives
    return not (old.compound or other_person or _other_item(old, new))


def _other_item(old: Outline, new: Outline) -> bool:
    """Whether numbers tell them apart: "locker 17" and "locker 18", but not "now on Node 22"."""
    gone, come = old.labels - new.labels, new.labels - old.labels
    if not (gone and come):
        return False
    announced = (new.cues - old.cues) & CHANGE_CUES
    return not announced or bool(
        gone & (old.subject | set(old.stems[:2])) and come & set(new.stems[:2])
    )

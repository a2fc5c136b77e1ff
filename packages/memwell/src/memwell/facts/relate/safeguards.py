"""Firm limits on what may end a fact, since losing a true one is the worst mistake."""

from memwell.facts.outline import Outline
from memwell.facts.relate.evidence import (
    CHANGE_CUES,
    Profile,
    announces,
    has_grounds,
    is_negative,
    size,
    things,
)
from memwell.facts.relate.homes import may_nest
from memwell.facts.relate.subjects import differ_in_subject
from memwell.facts.relate.timing import is_not_now

_ONE_FACT = 8
"""A sentence with more content words than this says more than one update can take back."""
_RELATED = 0.3


def may_end(older: Profile, newer: Profile) -> bool:
    old, new = older.outline, newer.outline
    return not (
        old.compound
        or size(old) > _ONE_FACT
        or (size(new) > _ONE_FACT and not announces(old, new))
        or not (has_grounds(older, newer) or older.vector @ newer.vector > _RELATED)
        or _other_item(old, new)
        or differ_in_subject(older, newer)
        or _leaves_another(old, new)
        or _nothing_new(old, new)
        or _is_paraphrase(older, newer)
        or is_not_now(older, newer)
        or may_nest(older, newer)
        or _is_episode(old)
        or _is_addition(new)
    )


def _other_item(old: Outline, new: Outline) -> bool:
    """Whether numbers tell them apart: "locker 17" and "locker 18", but not "now on Node 22"."""
    gone, come = old.labels - new.labels, new.labels - old.labels
    announced = (new.cues - old.cues) & CHANGE_CUES
    return bool(gone and come and (not announced or (gone & old.subject and come & new.subject)))


def _leaves_another(old: Outline, new: Outline) -> bool:
    """Whether all that the newer names is something left behind, and not what the older names."""
    left = things(new)
    is_named = bool(old.names and new.names)
    return is_named and left <= new.dropped and left.isdisjoint(old.stems)


def _nothing_new(old: Outline, new: Outline) -> bool:
    """Whether the newer repeats all that the older names, and takes none of it back."""
    was = things(old)
    if is_negative(old) != is_negative(new) or new.dropped & was or "past" in new.cues:
        return False
    if old.stems == new.stems:
        return not new.cues & {"stop", "change"}
    names_no_other = new.names - new.dropped <= was
    return bool(old.names) and was <= things(new) and names_no_other and "stop" not in new.cues


def _is_paraphrase(older: Profile, newer: Profile) -> bool:
    """Whether the newer gives the same names and figures, with no sign of a change."""
    old, new = older.outline, newer.outline
    same_names = old.names.issubset(new.stems) and new.names.issubset(old.stems)
    same_values = (old.names or old.numbers) and same_names and old.numbers == new.numbers
    return bool(same_values) and not announces(old, new) and newer.traits.forms[1] < 0.5


def _is_addition(parts: Outline) -> bool:
    # In Chinese and Japanese the words for "also" are parts of many others.
    is_clear = parts.language not in ("zh", "ja")
    return is_clear and "also" in parts.cues and not parts.cues & {"stop", "not"}


def _is_episode(parts: Outline) -> bool:
    """Whether it tells what happened once, which stays true."""
    return "event" in parts.cues and not parts.cues & (CHANGE_CUES | {"start", "be", "verb"})

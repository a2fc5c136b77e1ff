"""Firm limits on what may end a fact, since losing a true one is the worst mistake."""

from memwell.distil.evidence import (
    CHANGE_CUES,
    Profile,
    announces,
    has_grounds,
    is_negative,
    size,
    things,
)
from memwell.distil.homes import may_nest
from memwell.distil.outline import Outline
from memwell.distil.traits import topic_id

# News of these people can change a fact about the speaker: "my new boss is Hugo".
_TIES = {
    "@boss": ["manager"],
    "@partner": ["partner", "household"],
    "@housemate": ["household"],
    "@child": ["children"],
    "@son": ["children"],
    "@daughter": ["children"],
}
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
        or _other_subject(old, new)
        or _other_person(older, newer)
        or _other_person(newer, older)
        or _nothing_new(old, new)
        or _is_paraphrase(older, newer)
        or _only_planned(old, new)
        or may_nest(older, newer)
        or _is_episode(old)
        or _is_addition(new)
    )


def _other_item(old: Outline, new: Outline) -> bool:
    """Whether numbers tell them apart: "locker 17" and "locker 18", but not "now on Node 22"."""
    gone, come = old.labels - new.labels, new.labels - old.labels
    announced = (new.cues - old.cues) & CHANGE_CUES
    return bool(gone and come and (not announced or (gone & old.subject and come & new.subject)))


def _other_subject(old: Outline, new: Outline) -> bool:
    """Whether each is about something that the other never mentions: two budgets, two people."""
    return bool(old.subject.difference(new.stems) and new.subject.difference(old.stems))


def _other_person(one: Profile, other: Profile) -> bool:
    """Whether one is about a relative who has no part in the other."""
    relatives = one.outline.relatives
    if not relatives or relatives & other.outline.cues:
        return False
    if other.outline.relatives:
        return True
    by_name = other.outline.subject & one.outline.names or one.outline.subject & other.outline.names
    with_speaker = one.outline.language not in ("zh", "ja") and "i" in one.outline.cues
    topic = next(iter(other.traits.topics))
    tied = any(topic == topic_id(name) for cue in relatives for name in _TIES.get(cue, []))
    is_pet = relatives <= {"@dog", "@cat"}
    return not (by_name or with_speaker or tied or is_pet)


def _nothing_new(old: Outline, new: Outline) -> bool:
    """Whether the newer repeats all that the older names, and takes none of it back."""
    was = things(old)
    if is_negative(old) != is_negative(new) or new.dropped & was or "past" in new.cues:
        return False
    if old.stems == new.stems:
        return not new.cues & {"stop", "change"}
    return bool(old.names) and was <= things(new) and new.names <= was and "stop" not in new.cues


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


def _only_planned(old: Outline, new: Outline) -> bool:
    return "plan" in new.cues - old.cues and not new.cues & {"now", "onward", "change", "not"}

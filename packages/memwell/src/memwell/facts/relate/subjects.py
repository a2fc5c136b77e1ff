"""Telling when two facts are about different people or things, so that neither ends the other."""

from itertools import pairwise

from memwell.facts.outline import SPEAKER, Outline
from memwell.facts.relate.evidence import CHANGE_CUES, Profile
from memwell.facts.traits import topic_id

# News of these people can change a fact about the speaker: "my new boss is Hugo".
_TIES = {
    "@boss": ["manager"],
    "@partner": ["partner", "household"],
    "@housemate": ["household"],
    "@child": ["children"],
    "@son": ["children"],
    "@daughter": ["children"],
}
_WHEREABOUTS = frozenset(map(topic_id, ["home", "country", "employer"]))
_MOVES = frozenset(["change", "stop", "start", "=live", "=work"])


def differ_in_subject(older: Profile, newer: Profile) -> bool:
    old, new = older.outline, newer.outline
    return (
        _other_subject(old, new)
        or _other_kind(old, new)
        or _other_person(older, newer)
        or _other_person(newer, older)
        or _news_of_another(older, newer)
        or _news_of_oneself(older, newer)
    )


def _other_subject(old: Outline, new: Outline) -> bool:
    """Whether each is about something that the other never mentions: two budgets, two people."""
    return bool(old.subject.difference(new.stems) and new.subject.difference(old.stems))


def _other_kind(old: Outline, new: Outline) -> bool:
    """Whether a word in front narrows one subject: "my name" and "my last name"."""
    if not (old.language == "en" and "my" in old.cues | new.cues and old.subject & new.subject):
        return False
    same_head = old.stems[len(old.subject) - 1] == new.stems[len(new.subject) - 1]
    # "My new number" may be short for "my phone number".
    is_wider = new.subject < old.subject and not new.cues & CHANGE_CUES
    return same_head and (old.subject < new.subject or is_wider)


def _other_person(one: Profile, other: Profile) -> bool:
    """Whether one is about a relative who has no part in the other."""
    relatives = one.outline.relatives
    if not relatives or relatives & other.outline.cues:
        return False
    if other.outline.relatives:
        return True
    by_name = other.outline.subject & one.outline.names or one.outline.subject & other.outline.names
    with_speaker = one.outline.language not in ("zh", "ja") and "i" in one.outline.cues
    tied = any(_topic(other) == topic_id(name) for cue in relatives for name in _TIES.get(cue, []))
    is_pet = relatives <= {"@dog", "@cat"} and "my" not in other.outline.cues
    return not (by_name or with_speaker or tied or is_pet)


def _news_of_another(older: Profile, newer: Profile) -> bool:
    """Whether the older is about the speaker, and the newer about someone who is not in it."""
    old, new = older.outline, newer.outline
    if _is_told_of_another(newer):
        return not old.subject or ("my" in old.cues and not old.relatives)
    words = newer.wording.words
    if any(word.text == "me" for word in words):  # "Acme let me go"
        return False
    if old.subject or not new.subject or new.subject & {*old.stems, "live", "work"}:
        return False
    moves = _topic(older) in _WHEREABOUTS and bool(new.cues & _MOVES)
    if "en" not in (old.language, new.language):
        # Where "I" goes without saying, what comes before the verb is often no subject.
        is_name = words[0].capital and not words[0].cues and len(new.subject) == 1
        return moves and (is_name or new.language == "ja")
    # "My rent went up" speaks of the speaker, but "my dentist moved" does not.
    return moves or ("i" in old.cues and not new.cues & SPEAKER)


def _is_told_of_another(profile: Profile) -> bool:
    """Whether it is like "He is not allergic", or like "I have a friend who moved"."""
    words = profile.wording.words
    if words and "they" in words[0].cues and not profile.outline.cues & SPEAKER:
        return True
    doers = {word.text for word, deed in pairwise(words) if _MOVES.intersection(deed.cues)}
    return bool(doers & {"he", "she", "who"}) and not doers & {"i", "we"}


def _news_of_oneself(older: Profile, newer: Profile) -> bool:
    """Whether the older is about a stranger, and the newer about the speaker alone."""
    old, new = older.outline, newer.outline
    is_stranger = old.language == "en" and old.subject and not old.cues & SPEAKER
    return bool(is_stranger) and "i" in new.cues and old.subject.isdisjoint(new.stems)


def _topic(profile: Profile) -> int:
    return next(iter(profile.traits.topics))

"""The commonest update, a new home, which is too plain to leave to fitted odds."""

from functools import cache
from pathlib import Path

from memwell.distil.evidence import Profile, announces, things
from memwell.distil.traits import topic_id

_HOME, _COUNTRY = topic_id("home"), topic_id("country")


def is_new_home(older: Profile, newer: Profile) -> bool:
    """Whether each says only where one person lives, and neither place may be inside the other."""
    old, new = older.outline, newer.outline
    return (
        "=live" in old.cues
        and bool(new.cues & {"=live", "change"})
        and not (old.cues | new.cues) & {"past", "not", "habit", "plan"}
        and old.subject == new.subject
        and not old.names & new.names
        and _names_only_a_home(older)
        and _names_only_a_home(newer)
        and _is_region(older) == _is_region(newer)
    )


def may_nest(older: Profile, newer: Profile) -> bool:
    """Whether one gives a town and the other a region, with no word of a move."""
    old, new = older.outline, newer.outline
    both_live = "=live" in old.cues & new.cues and not announces(old, new)
    return both_live and _is_region(older) != _is_region(newer)


def _names_only_a_home(profile: Profile) -> bool:
    parts, topic = profile.outline, next(iter(profile.traits.topics))
    # The network takes some towns for countries. In English the list of regions tells them apart.
    is_home = topic == _HOME or (topic == _COUNTRY and parts.language == "en")
    return is_home and bool(parts.names) and things(parts) - parts.subject <= parts.names


def _is_region(profile: Profile) -> bool:
    return any(word.text in _regions() for word in profile.wording.words)


@cache
def _regions() -> frozenset[str]:
    _, names = Path(__file__).with_name("regions.txt").read_text("utf-8").split("\n", 1)
    return frozenset(names.split())

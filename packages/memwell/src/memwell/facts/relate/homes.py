"""The commonest update, a new home, which is too plain to leave to fitted odds."""

from functools import cache
from pathlib import Path

from memwell.facts.relate.evidence import Profile, announces, things
from memwell.facts.traits import topic_id

_HOME, _COUNTRY = topic_id("home"), topic_id("country")
_STREETS = frozenset(["street", "road", "avenue", "lane"])
_RIVAL = 0.12
"""The chance of another topic from which a word with no capital may be no place: "decaf"."""


def is_new_home(older: Profile, newer: Profile) -> bool:
    """Whether each says only where one person lives, and neither place may be inside the other."""
    old, new = older.outline, newer.outline
    return (
        "=live" in old.cues
        and bool(new.cues & {"=live", "change"})
        and not (old.cues | new.cues) & {"past", "not", "habit", "plan"}
        and old.subject == new.subject
        and _names(older).isdisjoint(_names(newer))
        and _names_only_a_home(older)
        and _names_only_a_home(newer)
        and _scale(older) == _scale(newer)
    )


def may_nest(older: Profile, newer: Profile) -> bool:
    """Whether one gives a town and the other a region or a street, with no word of a move."""
    old, new = older.outline, newer.outline
    both_live = "=live" in old.cues & new.cues and not announces(old, new)
    return both_live and _scale(older) != _scale(newer)


def _names_only_a_home(profile: Profile) -> bool:
    parts, topic = profile.outline, next(iter(profile.traits.topics))
    # The network takes some towns for countries. In English the list of regions tells them apart.
    is_home = topic == _HOME or (topic == _COUNTRY and parts.language == "en")
    dates = parts.numbers if "change" in parts.cues else frozenset()
    places = things(parts) - parts.subject - parts.relatives - dates
    return is_home and bool(names := _names(profile)) and places <= names


def _names(profile: Profile) -> frozenset[str]:
    """Return what has a capital or, failing that, the bare word that ends "i moved to ghent"."""
    rivals = [p for topic, p in profile.traits.topics.items() if topic not in (_HOME, _COUNTRY)]
    if profile.outline.names or max(rivals, default=0) > _RIVAL:
        return profile.outline.names
    words = [w for w in profile.wording.words if w.text.isalpha() and "now" not in w.cues]
    is_bare = len(words) > 2 and words[-2].text in ("in", "to") and not words[-1].cues
    return frozenset(profile.outline.stems[-1:] if is_bare and words[-1].text != "town" else ())


def _scale(profile: Profile) -> str:
    texts = {word.text for word in profile.wording.words}
    return "street" if texts & _STREETS else "region" if texts & _regions() else "town"


@cache
def _regions() -> frozenset[str]:
    _, names = (Path(__file__).parents[1] / "data/regions.txt").read_text("utf-8").split("\n", 1)
    return frozenset(names.split())

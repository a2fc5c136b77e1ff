"""Telling a change of the present from one that is long past, still to come or never happened."""

import re
from itertools import pairwise

from memwell.facts.relate.evidence import Profile, things

_DEEDS = frozenset(["change", "stop", "start"])
_PRESENT = frozenset(["now", "onward"])
_YEAR = re.compile(r"(?:19|20)\d\d")
_IN = frozenset(["in", "en", "im", "bin", "nel", "em", "w", "в", "年"])


def is_not_now(older: Profile, newer: Profile) -> bool:
    old, new = older.outline, newer.outline
    if new.cues & _PRESENT:
        return False
    is_planned = "plan" in new.cues - old.cues and not new.cues & {"change", "not"}
    is_bygone = "bygone" in new.cues - old.cues and not _takes_back(older, newer)
    return is_planned or is_bygone or _is_unreal(newer)


def happened_outside(older: Profile, newer: Profile, first: int, last: int) -> bool:
    """Whether the newer dates its change outside the years in which the two were said."""
    year = _year(newer)
    if year is None or newer.outline.cues & _PRESENT or _takes_back(older, newer):
        return False
    if (then := _year(older)) is None:
        return not first <= year <= last
    # Otherwise the year itself may be what changed: "the lease ends in 2030".
    return bool(older.outline.cues & _DEEDS and newer.outline.cues & _DEEDS) and year < then


def _takes_back(older: Profile, newer: Profile) -> bool:
    """Whether it ends the very thing, as "I quit smoking years ago" does whenever it is said."""
    return bool(newer.outline.dropped & things(older.outline))


def _is_unreal(profile: Profile) -> bool:
    """Whether it says "I almost quit", which "I quit after almost a year" does not."""
    if "unreal" not in profile.outline.cues:
        return False
    for word, following in pairwise(profile.wording.words):
        if _DEEDS.intersection(word.cues):
            break
        is_amount = any(map(str.isdigit, following.text + "".join(following.cues)))
        if "unreal" in word.cues and not is_amount:
            return True
    return False


def _year(profile: Profile) -> int | None:
    """Return the year that it dates something to: "in 2009", but not "a 2009 Volvo"."""
    texts = [word.text for word in profile.wording.words]
    for at, text in enumerate(texts):
        # A month may come between, and 年 follows its year.
        if _YEAR.fullmatch(text) and _IN.intersection(texts[max(0, at - 2) : at + 2]):
            return int(text)
    return None

"""Answering "What did we talk about yesterday?", which names a time and no subject."""

import re

import numpy as np

from memwell.recall.index.arrays import Array
from memwell.recall.index.entries import USER, Entries, Visibility
from memwell.recall.links.updates import SITTING
from memwell.recall.query import ParsedQuery
from memwell.recall.signals import dates
from memwell.text import lexicon
from memwell.text.words import analyse

_LAST_TIME = re.compile(
    r"\b(?:last|previous) (?:time|chat|conversation|session)\b|\b(?:leave|left) off\b"
)
_LOOKS_BACK = re.compile(r"\b(?:did|was|were|have|happened|recap|summar\w+|remind|left off)\b")
_NO_SUBJECT = """talk discuss speak ask work cover happen go recap summarise summarize summary give
    things stuff everything topics leave left time previous session earlier afternoon evening day
    past hey hi ok okay pick may"""
_FRAME = frozenset(analyse(" ".join([_NO_SUBJECT, *lexicon.TIME, *lexicon.ASKING])).terms)
_BEST, _DECAY = 0.9, 0.9


def is_recap(query: ParsedQuery) -> bool:
    text = query.lowered
    if not _LOOKS_BACK.search(text) or not (_LAST_TIME.search(text) or dates.may_name_time(text)):
        return False
    return _FRAME.issuperset(analyse(dates.without_times(text)).terms)


def recap(entries: Entries, view: Visibility, query: ParsedQuery) -> dict[int, float]:
    """Score the user's turns of the time that the query names."""
    if not view.visible.any():
        return {}
    size = entries.size
    at, conversation = entries.at[:size], entries.conversation[:size]
    said = view.visible & (entries.role[:size] == USER) & (at <= query.latest)
    if not _LAST_TIME.search(query.lowered):
        said &= _during(query, query.days(at), view.visible)
    elif said.any():
        last = size - 1 - np.where(said, at, at.min() - 1)[::-1].argmax()
        said &= (conversation == conversation[last]) & (at >= at[last] - 4 * SITTING)
    if (telling := said & (entries.length[:size] > 1)).any():
        said = telling
    # Take one turn from each conversation in rotation. Start with each one's opening, which usually
    # names its subject.
    turns: dict[int, list[int]] = {}
    for slot in said.nonzero()[0].tolist():
        turns.setdefault(int(conversation[slot]), []).append(slot)
    order = sorted(
        (_spread(place, len(slots)), -slot)
        for slots in turns.values()
        for place, slot in enumerate(slots)
    )
    return {
        int(entries.n[-slot]): _BEST * _DECAY**rank for rank, (_, slot) in enumerate(order[:100])
    }


def _during(query: ParsedQuery, days: Array, visible: Array) -> Array:
    during = np.zeros(len(days), bool)
    for first, last in query.periods(int(days[visible].min()), int(days[visible].max())):
        during |= (first <= days) & (days <= last)
    return during


def _spread(place: int, count: int) -> int:
    """Rank a conversation's turns so that the first few cover it: start, middle, quarters..."""
    return count.bit_length() + 1 - (place & -place).bit_length() if place else 0

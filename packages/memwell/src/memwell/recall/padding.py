"""Choosing the hits that are worth a line of a prompt.

A score ranks a hit against the others, so the best of several poor matches can still score well.
`recall` returns such a hit and lets its caller judge. Nobody checks a block before it goes into the
prompt, so a block takes only hits that pass the stricter tests here.
"""

import re

import numpy as np

from memwell.recall.hits import HitReader
from memwell.recall.index.entries import USER, Entries
from memwell.recall.query import ParsedQuery

_LOOKS_BACK = re.compile(
    r"\b(?:did|was|were|had|again|earlier|before|last|remember|remind|told|said|mention\w*)\b"
)
_OF_ONESELF = re.compile(
    r"\b(?:i(?! (?:want|need|would like) you)|im|ive|my|we|our|always|never)\b", re.IGNORECASE
)
_ASKS = re.compile(r"(?:wh|how|is |are |do |does |have |has |am )")
_LONGEST_QUESTION = 400  # characters; a longer query is a task with its material
# Minimum scores. The closer a hit is to the query in meaning, the lower the minimum that applies.
_SURE, _LIKELY, _FAINT, _POSSIBLE, _REMOTE = 0.8, 0.04, 0.012, 0.003, 0.0005
_FAR_BEHIND = 0.003
"""A statement about the user must score at least this share of the best hit's score."""
# Cosines to the query.
_RELATED, _SAME_SUBJECT, _SAME_TOPIC, _SAME_TASK = 0.2, 0.28, 0.35, 0.45
_BEST_FEW, _FIRST_FEW, _SPARE = 3, 10, 2
_SHORT_STATEMENT = 40  # terms


def worth_a_line(
    entries: Entries, query: ParsedQuery, reader: HitReader, scores: dict[int, float]
) -> dict[int, float]:
    """Return the scores of the hits that belong in the block.

    A question about the past keeps every hit that may answer it. A new task keeps only earlier
    turns on the same task, and what the user said about themselves that bears on the task.
    """
    numbers, values = np.array(list(scores)), np.array(list(scores.values()))
    slots = entries.find(numbers)
    cosines = query.above_floor(entries.embeddings.nearness(slots, query.vector))
    unknown = cosines == 0  # the entry is not embedded, or the query is not
    if _asks_memory(query):
        least = np.where((cosines >= _RELATED) | unknown, _POSSIBLE, _LIKELY)
    else:
        least = np.where(cosines >= _SAME_TASK, _FAINT, np.where(unknown, _LIKELY, _SURE))
    is_users = entries.role[slots] == USER
    kept = (values >= least) & (is_users | (values >= _FAINT))

    is_fact = entries.group[slots] > 0
    lasting = is_fact | (entries.trait("lasting", slots) > 0)
    stated = (entries.length[slots] <= _SHORT_STATEMENT) & (entries.trait("questions", slots) == 0)
    bears = cosines >= np.where(stated, _SAME_SUBJECT, _SAME_TOPIC)
    bears &= values >= max(_REMOTE, values[0] * _FAR_BEHIND)
    # "I am allergic to walnuts" bears on "Suggest a snack", though it means something else.
    bears |= stated & (np.arange(len(slots)) < _FIRST_FEW) & (lasting | (values >= _POSSIBLE))
    bears &= is_users & (lasting | (entries.trait("first", slots) > 0))

    # People leave out the "I", as in "insurance is with LV now", so wording alone must not decide.
    is_close = is_users & (cosines >= _RELATED) & (entries.length[slots] <= _SHORT_STATEMENT)
    kept |= is_close & (values >= _LIKELY) & (np.arange(len(slots)) < _BEST_FEW)
    may_state = is_close & (values >= _REMOTE)

    places = (kept | bears | may_state).nonzero()[0][: reader.query.limit + _SPARE]
    hits = reader.read({int(n): scores[n] for n in numbers[places]})

    def is_shown(n: int, place: int) -> bool:
        is_own = bears[place] and _OF_ONESELF.search(hits[n].text, 0, _LONGEST_QUESTION)
        return bool(kept[place] or is_fact[place] or is_own or reader.facts_in(n))

    chosen = zip(numbers[places].tolist(), places.tolist(), strict=True)
    return {n: scores[n] for n, place in chosen if n in hits and is_shown(n, place)}


def _asks_memory(query: ParsedQuery) -> bool:
    if query.bare or query.speakers or query.identifiers or query.cues["asks_reply"]:
        return True
    if len(query.lowered) > _LONGEST_QUESTION:
        return False
    is_question = "?" in query.lowered or bool(_ASKS.match(query.lowered))
    cues = query.cues
    of_self = cues["asks_self"] or (cues["says_me"] and (cues["asks_number"] or cues["asks_when"]))
    return bool(_LOOKS_BACK.search(query.lowered)) or (is_question and of_self)

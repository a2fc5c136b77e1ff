"""Choosing the hits that are worth a line of a prompt.

A score ranks a hit against the others, so the best of several poor matches can still score well.
`recall` returns such a hit and lets its caller judge. Nobody checks a block before it goes into the
prompt, so a block takes only hits that pass the stricter tests here.
"""

import re

import numpy as np

from integrations_common.prompt.askings import is_question
from memwell.recall.hits import HitReader
from memwell.recall.index.entries import Entries
from memwell.recall.query import ParsedQuery

_LOOKS_BACK = re.compile(
    r"\b(?:did|was|were|had|again|earlier|before|last|remember|remind|told|said|mention\w*)\b"
)
_OF_ONESELF = re.compile(
    r"\b(?:i(?! (?:want|need|would like) you)|im|ive|my|we|our|always|never)\b", re.IGNORECASE
)
_ORDERS = re.compile(
    r"(?i)(?:please |pls )?(?:write|draft|make|give|list|explain|suggest|create|convert|translate"
    r"|summari[sz]e|describe|generate|fix|help|show|can|is|are|does|should)\b"
)
_ASKS = re.compile(r"(?:wh|how|is |are |do |does |have |has |am )")
_LONGEST_QUESTION = 400  # characters; a longer query is a task with its material
_RELATED, _SAME_TASK = 0.2, 0.45  # cosines to the query

# A hit's worth is its score, times what else foretold on long histories that a request needs it.
_UNRANKED = 0.003
"""Added to each score, so that a fact which the ranker passed over counts by its meaning."""
_BY_COSINE = 5.0
"""Worth grows by e to this power with each unit of cosine."""
_A_FACT, _NO_STATEMENT = 3.0, 0.1
_WHOLE, _LONGEST_STATEMENT = 7, 40
"""In terms. A turn shorter than `_WHOLE`, such as "warmer", is worth less unless it is a fact."""
_FOR_THE_PAST, _FOR_A_TASK = 0.012, 0.018
"""The least worth, for a question about the past and for any other message."""
_SURE = 0.8
"""A hit with this score is always shown."""
_LIFTED = 0.02
"""The highest score that a hit gets for its worth alone."""
_SPARE = 12


def worth_a_line(
    entries: Entries,
    query: ParsedQuery,
    reader: HitReader,
    scores: dict[int, float],
    facts: dict[int, float],
) -> dict[int, float]:
    """Return the scores of the hits that belong in the block, the best first.

    `facts` has the cosines of the facts that are nearest to the query, by their entries.

    A question about the past keeps every hit that may answer it. A new task keeps only earlier
    turns on the same task, and what the user said about themselves that bears on the task.
    """
    if not (scores := scores | {n: 0.0 for n in facts if n not in scores}):
        return {}
    numbers, values = np.array(list(scores)), np.array(list(scores.values()))
    slots = entries.find(numbers)
    cosines = query.above_floor(entries.embeddings.nearness(slots, query.vector))
    cosines[cosines == 0] = _RELATED  # the entry is not embedded, or the query is not
    closeness = np.maximum(cosines, [facts.get(n, -1) for n in scores])
    worth = (values + _UNRANKED) * np.exp(_BY_COSINE * (closeness - _RELATED))
    looks_back = _asks_memory(query)
    least = _FOR_THE_PAST if looks_back else _FOR_A_TASK
    order = np.argsort(-worth, kind="stable")[: reader.query.limit + _SPARE]
    places = order[(worth[order] * _A_FACT >= least) | (values[order] >= _SURE)].tolist()
    hits = reader.read({int(n): scores[n] for n in numbers[places]})

    def share(n: int, place: int) -> float:
        hit, length = hits[n], entries.length[slots[place]]
        if reader.facts_in(n) or hit.outdated:
            return _A_FACT
        whole = float(min(length / _WHOLE, 1) ** 1.4)
        if hit.role == "user" and length <= _LONGEST_STATEMENT and _may_state(hit.text):
            return whole
        if cosines[place] >= (_RELATED if looks_back else _SAME_TASK):
            return whole
        return whole * _NO_STATEMENT * looks_back

    shown = {
        n: max(scores[n], min(value, _LIFTED))
        for n, place in zip(numbers[places].tolist(), places, strict=True)
        if n in hits
        for value in [float(worth[place]) * share(n, place)]
        if value >= least or scores[n] >= _SURE
    }
    return dict(sorted(shown.items(), key=lambda pair: -pair[1]))


def _may_state(text: str) -> bool:
    """People leave out the "I", as in "insurance is with LV now", so rule out only requests."""
    return bool(_OF_ONESELF.search(text)) or not (is_question(text) or _ORDERS.match(text))


def _asks_memory(query: ParsedQuery) -> bool:
    if query.bare or query.speakers or query.identifiers or query.cues["asks_reply"]:
        return True
    if len(query.lowered) > _LONGEST_QUESTION:
        return False
    is_question = "?" in query.lowered or bool(_ASKS.match(query.lowered))
    cues = query.cues
    of_self = cues["asks_self"] or (cues["says_me"] and (cues["asks_number"] or cues["asks_when"]))
    return bool(_LOOKS_BACK.search(query.lowered)) or (is_question and of_self)

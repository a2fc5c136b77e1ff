"""Keeping what is said over and over from crowding out what was said once.

Two kinds of turn, called clutter here, match a query well and tell nothing. A flood is a set of
near-copies, such as the messages that a timer sends. An asking is an earlier turn that asked the
same question as the query, and is clutter along with any reply that did not know the answer.
Clutter goes behind the other matches, which are ranked again as if it were absent.
"""

from collections.abc import Callable, Collection

import numpy as np

from integrations_common.prompt.askings import asks_the_same, is_denial, is_question
from memwell.recall.hits import HitReader
from memwell.recall.index.arrays import Array, Slots
from memwell.recall.index.entries import Entries, Visibility
from memwell.recall.query import ParsedQuery

Scores = dict[int, float]
"""Scores by entry number, the best first."""
Search = Callable[[Collection[int]], Scores]
"""Ranks the entries again, without those of the given numbers."""

_NEAR_COPY = 0.9
_COMPARED, _FLOOD = 24, 5
"""A flood is at least `_FLOOD` near-copies among the best `_COMPARED` matches."""
_MOST_FLOODS, _MOST_ROUNDS = 4, 3
_ANSWERS = 3
"""At most this many replies to earlier askings keep their rank."""
_ASKING = 0.02
_LEADERS, _LEADING_SCORE = 5, 0.02


def without_floods(
    entries: Entries, view: Visibility, query: ParsedQuery, scores: Scores, search: Search
) -> Scores:
    """Keep the best and the newest copy of each flood in front, and move the other copies back.

    The larger the flood, the lower the other copies score.
    """
    visible, kept, behind = view.visible, dict[int, float](), dict[int, float]()
    for _ in range(_MOST_ROUNDS):
        if not (floods := _floods(entries, visible, query, scores)):
            break
        visible = visible.copy()
        for copies in floods:
            visible[copies] = False
            numbers = set(entries.n[copies].tolist())
            ranked = [(n, score) for n, score in scores.items() if n in numbers]
            behind |= {n: score * 2 / len(copies) for n, score in ranked}
            at = np.where(entries.at[copies] > query.latest, -(2**62), entries.at[copies])
            newest = int(entries.n[copies[len(at) - 1 - at[::-1].argmax()]])
            kept |= {newest: 0.9 * ranked[0][1], ranked[0][0]: ranked[0][1]}
        kept |= {n: s for n, s in scores.items() if n not in behind and n not in kept}
        scores = search(entries.n[(view.visible & ~visible).nonzero()[0]].tolist())
    if not behind:
        return scores
    return _merged(scores, kept, {n: score for n, score in behind.items() if n not in kept})


def _floods(entries: Entries, visible: Array, query: ParsedQuery, scores: Scores) -> list[Slots]:
    """Return each flood's slots. Copies are alike, and match the same terms of the query."""
    if len(scores) < _FLOOD:
        return []
    slots = entries.find(np.array(list(scores)[:_COMPARED]))
    sizes = _alike(entries, slots, slots).sum(axis=1)
    if sizes.max(initial=0) < _FLOOD:
        return []
    found = entries.postings.find(query.terms, visible)
    held = np.bincount(found.slot, np.sqrt(found.term + 2), entries.size)
    floods, free = list[Slots](), visible.copy()
    for slot in slots[sizes >= _FLOOD]:
        if free[slot] and len(floods) < _MOST_FLOODS:
            same = (
                free & (held == held[slot]) & (entries.role[: entries.size] == entries.role[slot])
            )
            copies = same.nonzero()[0]
            copies = copies[_alike(entries, np.array([slot]), copies)[0]]
            free[copies] = False
            floods += [copies] if len(copies) >= _FLOOD else []
    return floods


def _alike(entries: Entries, few: Slots, many: Slots) -> Array:
    same = entries.digest[few][:, None] == entries.digest[many]
    alike: Array = same | (entries.embeddings.cosines(few, many) >= _NEAR_COPY)
    return alike


def without_askings(
    entries: Entries, view: Visibility, reader: HitReader, scores: Scores, search: Search
) -> Scores:
    """Move earlier askings of the query back. A reply that answered one takes its rank."""
    query = reader.query.text
    slots = entries.find(np.array(list(scores)))
    around = np.array((slots, view.before[slots], view.after[slots]))
    hits = reader.read(dict.fromkeys(entries.n[around[around > 0]].tolist(), 0.0), distinct=False)
    empty: set[int] = set()
    answers: Scores = {}
    for n, before, after in entries.n[around].T.tolist():
        if not (hit := hits.get(n)):
            continue
        reply = hits[after] if after in hits and hits[after].role != "user" else None
        denied = reply is not None and is_denial(reply.text, query)
        if hit.role != "user" and is_denial(hit.text, query):
            empty.update([n, before] if before in hits and is_question(hits[before].text) else [n])
        elif hit.role == "user" and denied and is_question(hit.text):
            empty.update((n, after))
        elif hit.role == "user" and asks_the_same(hit.text, query):
            empty.add(n)
            if reply:
                answers[after] = max(scores[n], scores.get(after, 0))
    empty.update(sorted(answers, key=lambda n: (answers[n], n), reverse=True)[_ANSWERS:])
    kept = {n: score for n, score in (scores | answers).items() if n not in empty}
    behind = {n: score * _ASKING for n, score in scores.items() if n in empty}
    return _merged(search(empty) if len(empty) > 1 else {}, kept, behind)


def _merged(again: Scores, first: Scores, behind: Scores) -> Scores:
    """Take the better of an entry's two scores, and keep the clutter below the leading matches."""
    scores = first | {n: max(s, first.get(n, 0)) for n, s in again.items() if n not in behind}
    leading = [s for s in sorted(scores.values(), reverse=True)[:_LEADERS] if s >= _LEADING_SCORE]
    factor = min(1, 0.99 * min(leading, default=1) / max(behind.values(), default=1))
    scores |= {n: score * factor for n, score in behind.items()}
    return dict(sorted(scores.items(), key=lambda pair: (-pair[1], -pair[0])))

"""Words that hint at a change, a correction or an outcome. The index finds them like any term."""

from functools import cache

import numpy as np

from memwell.recall.index.arrays import Array
from memwell.recall.index.entries import Entries
from memwell.text.words import analyse

CHANGE = """now anymore longer instead lately nowadays moved relocated left quit stopped sold
    changed switched swapped replaced dropped ditched cancelled closed ended retired resigned
    promoted graduated divorced split died raised lowered increased reduced upped doubled halved
    bumped postponed rescheduled pushed migrated updated upgraded renamed shifted
    typo meant correction
    ahora mudé dejé cambié maintenant déménagé arrêté changé jetzt umgezogen gewechselt aufgehört
    agora mudei parei adesso trasferito smesso теперь переехал бросил 现在 搬到 不再 换成 改成"""
CORRECTION = """sorry oops typo meant mistake mistyped correction wrong wait scratch
    kidding joking perdón pardon entschuldigung desculpa scusa ошибся 错了"""
OUTCOME = """worked fixed solved sorted resolved turned culprit trick helped decided chose picked
    booked ordered settled funcionó marché geklappt funktioniert
    funcionou помогло 解决"""


@cache
def _terms(words: str) -> list[int]:
    """Return a term for each word. For a word such as 现在 that is the pair of characters."""
    found = (analyse(word).terms for word in words.split())
    return [terms[min(1, len(terms) - 1)] for terms in found if terms]


def holders(entries: Entries, visible: Array, words: str) -> Array:
    """Say for every slot whether it holds one of these words."""
    holds = np.zeros(entries.size, bool)
    holds[entries.postings.holders(_terms(words))] = True
    holds &= visible
    return holds

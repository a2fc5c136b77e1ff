"""The second hop: from "My sister married Tom" to "Tom is a vet", by a name that both hold."""

import re

import numpy as np

from memwell.recall.index.entries import USER, Entries, Visibility
from memwell.recall.query import ParsedQuery
from memwell.text import lexicon
from memwell.text.words import analyse

_NAME = re.compile(r"(?<=[\w,] )[A-Z][\w-]{2,}")
_MOST_NAMES = 3
_MOST_HOLDERS = 12
"""A name found in more entries than this is too common to point to a particular one."""
_FEW_TERMS = 6
"""In a lower-case statement with at most this many terms, the last term counts as a name.

People often type no capitals.
"""


def second_hop(
    entries: Entries, view: Visibility, query: ParsedQuery, slot: int, text: str
) -> list[int]:
    """Return the slots of other statements about the rare names in `text`.

    Names that are in the query are skipped, since the search has already looked for them.
    """
    names = [name for name in _NAME.findall(text) if name.lower() not in lexicon.TIME]
    terms = analyse(" ".join(names)).terms
    if not terms and text.islower() and len(said := analyse(text).terms) <= _FEW_TERMS:
        terms = said[-1:]
    terms = [term for term in dict.fromkeys(terms) if term not in query.terms][:_MOST_NAMES]
    counts = entries.postings.counts(terms).tolist()
    rare = [term for term, count in zip(terms, counts, strict=True) if 1 < count <= _MOST_HOLDERS]
    if not rare:
        return []
    holders = np.array(
        sorted(set(entries.postings.find(rare, view.visible).slot.tolist()) - {slot}), np.intp
    )
    holders = holders[(entries.role[holders] == USER) & (entries.traits[holders, -1] == 0)]
    nearness = entries.embeddings.nearness(holders, query.vector)
    best: list[int] = holders[np.argsort(nearness, kind="stable")[::-1][:2]].tolist()
    return best

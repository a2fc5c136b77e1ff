"""The entries worth scoring for a query, and the signals of each."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from memwell.models.minilm import Floats
from memwell.recall.index.arrays import Array, Slots, largest, share_of_best
from memwell.recall.index.entries import ASSISTANT, TOOL, Entries, Visibility
from memwell.recall.query import ParsedQuery
from memwell.recall.ranking.scorer import Mode, Signals
from memwell.recall.signals import dates
from memwell.recall.signals.lexical import Lexical
from memwell.recall.signals.semantic import Semantic
from memwell.text.words import TRAITS

FEWEST = 100

_DAYS_AFTER = 90
_BULK = 0.1 * np.log1p(np.arange(31, dtype=np.float32))
"""A bonus, indexed by an entry's length: a longer entry is likelier to say something."""
_QUESTIONS = TRAITS.index("questions")


class Candidates(NamedTuple):
    n: Array
    mode: Mode
    signals: Signals


def gather(
    entries: Entries,
    query: ParsedQuery,
    limit: int,
    exclude: Collection[int],
    shown: Array | None = None,
) -> Candidates | None:
    """Choose the candidates by a cheap score over every entry, then compute their signals."""
    view = entries.view(exclude, shown)
    if not view.visible.any():
        return None
    size = entries.size
    grouped = ((entries.group[:size] > 0) & view.visible).nonzero()[0]
    lexical = Lexical(entries, view, query, _weights(entries, view, grouped))
    semantic = _semantic(entries, view, query, lexical)
    if semantic is None and not lexical.held and not query.speakers:
        return None

    own = 0.45 * lexical.relative + 0.35 * lexical.cover
    if semantic:
        semantic.along[~view.visible] = 0
        own += share_of_best(semantic.along, 0.1)
    before, after = own.take(view.before), own.take(view.after)
    rough = own + 0.15 * (2 * before + after + before.take(view.before) + after.take(view.after))
    rough += _BULK.take(entries.length[:size], mode="clip")
    if not query.cues["asks_reply"]:
        rough -= np.float32(0.4) * (entries.role[:size] == ASSISTANT)
    named = np.zeros(len(entries.speakers), np.int8)
    if query.speakers:
        named[1:] = -1
        named[query.speakers] = 1
        rough -= np.float32(0.6) * (named < 0).take(entries.speaker[:size])
    timing = _timing(entries, view, query)
    if timing is not None:
        rough += 1.2 * timing[0] + 0.8 * timing[1]
    rough[lexical.identified] += 0.5
    rough[~view.visible] = -np.inf
    _keep_best_of_groups(rough, entries, grouped)

    slots = largest(rough, max(FEWEST, limit))
    previous, following = view.before[slots], view.after[slots]
    near = np.array((slots, previous, following, view.before[previous], view.after[following]))
    signals = lexical.signals(near) | _priors(entries, query, near)
    signals |= _by_conversation(entries, slots, rough[slots])
    speaker = named[entries.speaker[slots]]
    signals["named_speaker"] = (speaker > 0) & (len(query.speakers) == 1)
    signals["other_speaker"] = speaker < 0
    signals["names_speaker"] = bool(query.speakers)
    signals["during"], signals["soon_after"] = (0, 0) if timing is None else timing[:, slots]
    signals["looks_back"] = signals["soon_after"] * signals["has_time"]
    signals["answers_terms"] = signals["after_question"] * signals["bm25_before"]
    signals["connected"] = lexical.cover[near].any(axis=0) | (speaker > 0) | (signals["during"] > 0)
    if semantic is None:
        return Candidates(entries.n[slots], "keywords", signals)
    signals |= semantic.signals(near, query.tokens)
    # A statement that matches is a better sign of a memory than a reply or a question that does.
    stated = ~(signals["assistant"] | signals["has_question"])
    signals["best_statement"] = (signals["cosine"] * stated).max()
    beside = np.maximum(signals["centred_before"], signals["centred_after"])
    signals["connected"] |= (signals["cosine"] > 0.05) | (beside > 0.5)
    signals["answers_meaning"] = signals["after_question"] * signals["centred_before"]
    return Candidates(entries.n[slots], "embedder" if query.tokens is None else "model", signals)


def _semantic(
    entries: Entries, view: Visibility, query: ParsedQuery, lexical: Lexical
) -> Semantic | None:
    stored = entries.embeddings
    if query.vector is None or len(query.vector) != stored.values.shape[1]:
        return None
    mean = stored.mean(view.hidden)
    if mean is None or (query.tokens is None) != (stored.tokens.shape[1] == 0):
        return None
    return Semantic(entries, query, mean, lexical.cover * np.float32(lexical.held**0.5))


def _weights(entries: Entries, view: Visibility, grouped: Slots) -> Array | None:
    """Weigh the entries that state one fact as one entry in all, or its words would seem common."""
    if not len(grouped):
        return None
    weights, groups = view.visible.astype(np.float64), entries.group[grouped]
    weights[grouped] = 1 / np.bincount(groups)[groups]
    return weights


def _keep_best_of_groups(rough: Floats, entries: Entries, grouped: Slots) -> None:
    if not len(grouped):
        return
    groups, scores = entries.group[grouped], rough[grouped]
    best = np.full(entries.size, -np.inf, np.float32)
    np.maximum.at(best, groups, scores)
    winner = np.zeros(entries.size, np.intp)
    np.maximum.at(winner, groups, grouped * (scores == best[groups]))
    rough[grouped[winner[groups] != grouped]] = -np.inf


def _by_conversation(entries: Entries, slots: Slots, rough: Floats) -> Signals:
    """Compare each candidate with its conversation's best, and that with the best of all."""
    conversation = entries.conversation[slots]
    best = np.zeros(entries.size, np.float32)
    np.maximum.at(best, conversation, rough)
    leader = best[conversation]
    return {"gap_in_conversation": rough - leader, "conversation_gap": leader - leader.max()}


def _timing(entries: Entries, view: Visibility, query: ParsedQuery) -> Floats | None:
    """Return two rows of weights by slot: said during a period the query names, and soon after."""
    if not dates.may_name_time(query.lowered):
        return None
    days = query.days(entries.at[: entries.size])
    seen = days[view.visible]
    oldest, newest = int(seen.min()), int(seen.max())
    by_day = np.zeros((2, newest - oldest + 1), np.float32)
    for first, last in query.periods(oldest, newest):
        # A long period narrows the search less than a single day does.
        weight = 1 if last - first < 3 else 0.7 if last - first < 40 else 0.2
        near = np.arange(max(first, oldest), min(last + _DAYS_AFTER, newest) + 1)
        late = np.maximum(near - last, 0)
        both = weight * np.array((late == 0, (late > 0) * np.exp(late / -10)))
        by_day[:, near - oldest] = np.maximum(by_day[:, near - oldest], both)
    return by_day.take(days - oldest, axis=1, mode="clip")


def _priors(entries: Entries, query: ParsedQuery, near: Slots) -> Signals:
    """Return the signals for the kind of each entry, and for the kind that the query asks for."""
    slots, cues = near[0], query.cues
    counts = entries.traits.take(slots, axis=0).T.astype(np.float32, order="C")
    rate = dict(zip(TRAITS, counts / (counts[0] + 5), strict=False))
    has = dict(zip(TRAITS, counts > 0, strict=False))
    role = entries.role[slots]
    assistant = role == ASSISTANT
    return {
        **cues,
        "length": np.log1p(entries.length[slots]),
        "first_person": rate["first"],
        "second_person": rate["second"],
        "past": rate["past"],
        "names": rate["names"],
        "has_names": has["names"],
        "has_lasting": has["lasting"],
        "has_digits": has["digits"],
        "has_time": has["time"],
        "has_question": has["questions"],
        "ends_in_question": counts[-1],
        "after_question": entries.traits[near[1], _QUESTIONS] > 0,
        "opens": near[1] == 0,
        "assistant": assistant,
        "offer": assistant * counts[-1],
        "tool": role == TOOL,
        "wanted_time": has["time"] & cues["asks_when"],
        "wanted_number": has["digits"] & cues["asks_number"],
        "wanted_name": has["names"] & cues["asks_name"],
        "wanted_preference": has["lasting"] & cues["asks_advice"],
        "wanted_reply": assistant & cues["asks_reply"],
        "unwanted_reply": assistant & (cues["says_me"] and not cues["asks_reply"]),
    }

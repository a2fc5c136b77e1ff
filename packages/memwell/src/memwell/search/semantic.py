"""How close entries are to a query in meaning."""

import numpy as np

from memwell.models.minilm import Floats
from memwell.search import tokens
from memwell.search.arrays import Array, Slots, differing_bits, dots, paired_dots, share_of_best
from memwell.search.entries import Entries
from memwell.search.query import MOST_TOKENS
from memwell.search.scorer import Signals
from memwell.search.vectors import quantize

_UNRELATED = 192
"""Bits in which the vectors of two unrelated tokens differ."""
_LIKENESS = np.cos(np.pi / 2 * np.arange(_UNRELATED + 1) / _UNRELATED).astype(np.float32)
_FAINT = 0.15
"""A best cosine below this is noise, and is not scaled up to look like a match."""


class Semantic:
    """Cosines after subtracting the user's mean vector, which holds what all entries share.

    An entry that is not embedded yet is given the likeness that its keywords suggest.
    """

    def __init__(self, entries: Entries, vector: Floats, mean: Floats, cover: Floats) -> None:
        self._entries, self._vector, self._mean, self._cover = entries, vector, mean, cover
        scale = entries.embeddings.scale[: entries.size]
        self._missing = scale == 0
        self._inverse = 1 / np.maximum(scale, 1)
        centred = vector - mean
        self._direction = centred / max(float(centred @ centred) ** 0.5, 1e-6)
        values, factor = quantize(self._direction)
        products = dots(values[None], entries.embeddings.values[: entries.size])[0]
        self.along: Floats = products * self._inverse / factor - float(self._direction @ mean)
        """For every slot, how far its centred vector goes in the query's direction."""
        np.putmask(self.along, self._missing, 0.6 * cover)

    def signals(self, near: Slots, rough: Floats, query_tokens: list[int] | None) -> Signals:
        """`near` is as for `Lexical.signals`, and `rough` is each candidate's first score."""
        entries, slots = self._entries, near[0]
        wanted = np.zeros(entries.size, bool)
        wanted[near] = wanted[0] = True
        pool = np.flatnonzero(wanted)
        place = np.empty(entries.size, np.intp)
        place[pool] = np.arange(len(pool))
        spots, missing = place[near], self._missing[pool]

        mean, factor = quantize(self._mean)
        values = entries.embeddings.values.take(pool, axis=0)
        typical = dots(mean[None], values)[0] * self._inverse[pool] / factor
        spread = np.sqrt(np.maximum(1 + float(self._mean @ self._mean) - 2 * typical, 1e-4))
        centred = self.along[pool] / spread
        relative = share_of_best(centred, _FAINT)
        conversation = entries.conversation[pool]
        best_in = np.zeros(entries.size, np.float32)
        np.maximum.at(best_in, conversation, relative)

        own, unknown = spots[0], missing[spots[0]]
        rows = values.take(own, axis=0).astype(np.float32)
        inverse = self._inverse[slots]
        # einsum, unlike a matrix product of this size, never wakes the threads of BLAS.
        cosine = np.where(unknown, centred[own], np.einsum("cd,d->c", rows, self._vector) * inverse)
        # Feedback: what the best candidates have in common.
        pull = np.exp(3 * (rough - rough.max())) * ~unknown / spread[own]
        theme = np.einsum("c,cd->d", pull * inverse, rows) - pull.sum() * self._mean
        theme /= max(float(theme @ theme) ** 0.5, 1e-6)
        feedback = np.einsum("cd,d->c", rows, theme) * inverse - float(theme @ self._mean)

        # A turn that is unlike its neighbours brings a subject of its own.
        beside = spots[1:3]
        products = paired_dots(values[np.tile(own, 2)], values[beside.ravel()]).reshape(2, -1)
        products *= inverse * self._inverse[near[1:3]]
        products += float(self._mean @ self._mean) - typical[own] - typical[beside]
        alike = products / (spread[own] * spread[beside]) * ~(unknown | missing[beside])

        around = relative[spots]
        best_cosine, best_centred = cosine.max(), centred[own].max()
        signals: Signals = {
            "cosine": cosine,
            "cosine_gap": cosine - best_cosine,
            "centred": centred[own],
            "centred_gap": centred[own] - best_centred,
            "centred_before": around[1],
            "centred_after": around[2],
            "centred_before2": around[3],
            "centred_after2": around[4],
            "centred_conversation": best_in[conversation[own]],
            "like_before": alike[0],
            "like_after": alike[1],
            "feedback": np.where(unknown, cosine, feedback / spread[own]),
            "best_cosine": best_cosine,
            "best_centred": best_centred,
        }
        if query_tokens is not None:
            signals["vector"] = self._vector
            signals |= self._late(query_tokens, pool, spots)
        return signals

    def _late(self, query_tokens: list[int], pool: Slots, spots: Slots) -> Signals:
        """Match each token of the query, and the query as a whole, to an entry's nearest token."""
        bits = tokens.vocabulary().bits
        probes = np.vstack((np.packbits(self._direction > 0), bits[query_tokens]))
        distance = _nearest(probes, self._entries.embeddings.tokens.take(pool, axis=0), bits)
        likeness = _LIKENESS.take(distance)
        missing = self._missing[pool]
        likeness[:, missing] = 0.3 + 0.7 * self._cover[pool[missing]]
        likeness[0, missing] *= 0.5
        likeness[:, 0] = 0
        whole, each = likeness[0].take(spots[0]), likeness[1:]

        holders = (distance[1:] == 0).sum(axis=1, dtype=np.float32)
        idf = np.log((len(pool) + 10) / (holders + 0.5))
        idf /= max(float(idf.sum()), 1e-6)
        around = each.take(spots, axis=1)
        late = (idf @ each)[spots]
        best = late[0].max()
        relative = late / max(best, _FAINT)
        return {
            "late": late[0],
            "late_gap": late[0] - best,
            "late_before": relative[1],
            "late_after": relative[2],
            "late_before2": relative[3],
            "late_after2": relative[4],
            "late_pair": idf @ np.maximum(around[:, 0], around[:, 1]) - best,
            "late_window": idf @ around.max(axis=1) - best,
            "nearest_token": whole,
            "best_late": best,
            "best_token": whole.max(),
        }


def _nearest(probes: Array, held: Array, bits: Array) -> Array:
    """Return, for each probe and each row of token ids, the distance to the row's nearest token."""
    width = max(1, np.count_nonzero(held.max(axis=0)))
    ids = held[:, :width].T.astype(np.intp, order="C")
    present = np.zeros(len(bits), bool)
    present[ids] = True
    distinct = np.flatnonzero(present)
    # Rows of 8 or 16 bytes are gathered as fast as single numbers.
    table = np.empty((len(bits), 8 if len(probes) <= 8 else MOST_TOKENS + 1), np.uint8)
    distances = differing_bits(probes, bits.take(distinct, axis=0))
    table[distinct, : len(probes)] = np.minimum(distances, _UNRELATED).T
    table[0] = _UNRELATED
    nearest: Array = table.take(ids, axis=0).min(axis=0).T[: len(probes)]
    return nearest

"""How close entries are to a query in meaning."""

import numpy as np

from memwell.models.minilm import Floats
from memwell.recall.index import sentences, tokens
from memwell.recall.index.arrays import (
    Array,
    Slots,
    differing_bits,
    dots,
    paired_dots,
    share_of_best,
)
from memwell.recall.index.entries import Entries
from memwell.recall.index.vectors import quantize
from memwell.recall.query import MOST_TOKENS, ParsedQuery
from memwell.recall.ranking.scorer import Signals

_UNRELATED = 192
"""Bits in which the vectors of two unrelated tokens differ."""
_LIKENESS = np.cos(np.pi / 2 * np.arange(_UNRELATED + 1) / _UNRELATED).astype(np.float32)
_FAINT = 0.15
"""A best cosine below this is noise, and is not scaled up to look like a match."""


class Semantic:
    """Signals of meaning, from centred vectors.

    A vector is centred by subtracting the mean of the user's vectors, which removes what all the
    entries have in common. For an entry that is not embedded yet, its keyword match stands in.
    """

    def __init__(self, entries: Entries, query: ParsedQuery, mean: Floats, cover: Floats) -> None:
        assert query.vector is not None
        vector, self._query = query.vector, query
        self._entries, self._vector, self._mean, self._cover = entries, vector, mean, cover
        scale = entries.embeddings.scale[: entries.size]
        self._missing = scale == 0
        self._inverse = 1 / np.maximum(scale, 1)
        centred = vector - mean
        self._length = max(float(centred @ centred) ** 0.5, 1e-6)
        self._direction = centred / self._length
        self._signs = np.packbits(self._direction > 0)
        values, factor = quantize(self._direction)
        products = dots(values[None], entries.embeddings.values[: entries.size])[0]
        self.along: Floats = products * self._inverse / factor - float(self._direction @ mean)
        """For every slot, how far its centred vector goes in the query's direction."""
        np.putmask(self.along, self._missing, 0.8 * cover)

    def signals(self, near: Slots, query_tokens: list[int] | None) -> Signals:
        """`near` is as for `Lexical.signals`."""
        entries = self._entries
        wanted = np.zeros(entries.size, bool)
        wanted[near[:3]] = wanted[0] = True
        pool = wanted.nonzero()[0]
        place = np.empty(entries.size, np.intp)
        place[pool] = np.arange(len(pool))
        spots, missing, inverse = place[near[:3]], self._missing[pool], self._inverse[pool]

        mean, factor = quantize(self._mean)
        values = entries.embeddings.values.take(pool, axis=0)
        # The product of two centred vectors equals the product of the plain vectors minus an offset
        # for each, so the centred vectors need not be built.
        square = float(self._mean @ self._mean)
        offset = dots(mean[None], values)[0] * inverse / factor - square / 2
        norm = np.maximum(1 - 2 * offset, 1e-4) ** -0.5
        along = self.along[pool]
        centred = along * norm
        norm[missing] = 0
        relative = share_of_best(centred, _FAINT)
        further = self.along[near[3:]] / max(float(along.max()), _FAINT)

        own = spots[0]
        plain = along * self._length + offset + (float(self._vector @ self._mean) - square / 2)
        cosine = np.where(missing, centred, self._query.above_floor(plain))[own]

        # A turn that is unlike its neighbours brings a subject of its own.
        beside = spots[1:3]
        rows = values.take(own, axis=0)
        products = [paired_dots(rows, values.take(each, axis=0)) for each in beside]
        alike = products * inverse[beside] * inverse[own] - offset[beside] - offset[own]
        alike *= norm[beside] * norm[own]
        around = relative[spots]
        mine = centred[own]
        best_cosine, best_centred = cosine.max(), mine.max()
        signals: Signals = {
            "cosine": cosine,
            "cosine_gap": cosine - best_cosine,
            "centred": mine,
            "centred_gap": mine - best_centred,
            "centred_before": around[1],
            "centred_after": around[2],
            "centred_before2": further[0],
            "centred_after2": further[1],
            "like_before": alike[0],
            "like_after": alike[1],
            "best_cosine": best_cosine,
            "best_centred": best_centred,
        }
        if query_tokens is not None:
            signals["vector"] = self._vector
            signals |= self._late(query_tokens, pool, spots)
            signals |= self._sentences(near)
        return signals

    def _sentences(self, near: Slots) -> Signals:
        """Return how well the query matches the statements, and the questions, within each turn.

        Each is given for the candidate and for the turn before it.
        """
        stored = self._entries.embeddings.sentences.take(near[:2].ravel(), axis=0)
        gains = sentences.gains(self._signs, stored)
        stated, asked = gains[:-1].max(axis=0).reshape(2, -1), gains[-1].reshape(2, -1)
        return {
            "statement": stated[0],
            "statement_before": stated[1],
            "question": asked[0],
            "question_before": asked[1],
        }

    def _late(self, query_tokens: list[int], pool: Slots, spots: Slots) -> Signals:
        """Match each token of the query, and the query as a whole, to an entry's nearest token."""
        bits = tokens.vocabulary().bits
        probes = bits.take([0, *query_tokens], axis=0)
        probes[0] = self._signs
        distance = _nearest(probes, self._entries.embeddings.tokens.take(pool, axis=0), bits)
        likeness = _LIKENESS.take(distance)
        if len(missing := self._missing[pool].nonzero()[0][1:]):
            likeness[:, missing] = 0.3 + 0.7 * self._cover[pool[missing]]
            likeness[0, missing] *= 0.5
        likeness[:, 0] = 0
        whole, each = likeness[0].take(spots[0]), likeness[1:]

        holders = (distance[1:] == 0).sum(axis=1, dtype=np.float32)
        idf = np.log((len(pool) + 10) / (holders + 0.5))
        idf /= max(float(idf.sum()), 1e-6)
        late = (idf @ each)[spots]
        best = late[0].max()
        relative = late / max(best, _FAINT)
        return {
            "late": late[0],
            "late_gap": late[0] - best,
            "late_before": relative[1],
            "late_after": relative[2],
            "nearest_token": whole,
            "best_late": best,
            "best_token": whole.max(),
        }


def _nearest(probes: Array, held: Array, bits: Array) -> Array:
    """Return, for each probe and each row of token ids, the distance to the row's nearest token.

    The first probe stands for the whole query, and the others for the query's tokens.
    """
    width = max(1, np.count_nonzero(held.max(axis=0)))
    ids = held[:, :width].T.astype(np.intp, order="C")
    present = np.zeros(len(bits), bool)
    present[ids] = True
    distinct = present.nonzero()[0]
    distances = np.minimum(differing_bits(probes, bits.take(distinct, axis=0)), _UNRELATED)
    distances[:, 0] = _UNRELATED
    # Rows of 8 or 16 bytes are moved as fast as single numbers.
    rows = np.empty((len(distinct), 8 if len(probes) <= 8 else MOST_TOKENS + 1), np.uint8)
    rows[:, : len(probes)] = distances.T
    table = np.empty(len(bits), np.uint64 if len(probes) <= 8 else np.complex128)
    table[distinct] = rows.view(table.dtype)[:, 0]
    nearest: Array = table.take(ids).view(np.uint8).min(axis=0).reshape(len(held), -1)
    return nearest.T[: len(probes)]

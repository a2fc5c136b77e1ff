"""Entries turned from rows into columns, which an index takes in with no work for each entry.

The store keeps a long history's packs as bytes too, so that loading it is little more than a copy.
"""

import hashlib
import json
import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from memwell.recall.index import postings, sentences, terms, vectors
from memwell.recall.index.arrays import Array
from memwell.recall.index.ragged import Trimmed
from memwell.text.words import TRAITS

Row = tuple[int, str | None, str, str | None, int, str | None, bytes | None, bytes | None]
"""(n, conversation_id, role, speaker, at in UTC microseconds, group, keywords, vectors)"""

USER, ASSISTANT, TOOL = range(3)
RECORD = np.dtype(
    [
        ("n", "<i8"),
        ("at", "<i8"),
        ("alive", "?"),
        ("role", "u1"),
        # These three are places in `Pack.names`.
        ("conversation", "<u4"),
        ("speaker", "<u4"),
        ("group", "<u4"),
        ("digest", "<i8"),
        # From here on, it is the header of the stored keywords.
        ("version", "u1"),
        ("length", "<u4"),
        ("traits", "u1", len(TRAITS) + 1),
    ]
)

_RECORD = struct.Struct(f"<qq?BIII8s{terms.HEADER.size}s")
_ROLES = {"assistant": ASSISTANT, "system": ASSISTANT, "tool": TOOL}
_VERSION = 1
_HEADER = struct.Struct("<12I")
"""The version, the token ids an entry may have, and the size of each of the ten sections."""


class Embedded(NamedTuple):
    """The vectors of a pack's entries, as `Embeddings` holds them. `total` sums `values`."""

    kept: int
    scale: Array
    values: Array
    total: Array
    tokens: Trimmed
    sentences: Trimmed

    @classmethod
    def of(cls, stored: Sequence[bytes | None]) -> "Embedded | None":
        """The last vector sets the shape. One of another shape is another model's, and dropped."""
        if not (last := next(filter(None, reversed(stored)), None)):
            return None
        version, kept, _ = vectors.HEADER.unpack_from(last)
        if version != vectors.VERSION:
            raise ValueError(f"These vectors have format {version}. Upgrade memwell to read them.")
        size, blank = len(last), bytes(len(last))
        joined = b"".join([each if each and len(each) == size else blank for each in stored])
        rows = np.frombuffer(joined, np.uint8).reshape(-1, size)
        start = vectors.start_of_vector(kept)
        middle = start - (kept and sentences.SIZE)
        values = rows[:, start:].view(np.int8)
        return cls(
            kept,
            np.frombuffer(rows[:, 2 : vectors.HEADER.size].tobytes(), "<u2"),
            values,
            values.sum(axis=0, dtype=np.int64),
            Trimmed.of(rows[:, vectors.HEADER.size : middle]),
            Trimmed.of(rows[:, middle:start]),
        )


class Pack(NamedTuple):
    records: bytes
    """A `RECORD` for each entry, in the order of their numbers."""
    names: list[str | None]
    postings: Array
    """With an entry's place in the pack for its slot."""
    embedded: Embedded | None

    @property
    def size(self) -> int:
        return len(self.records) // _RECORD.size

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Pack":
        """`rows` are in the order of their numbers. One with no keywords is a deleted entry."""
        names: dict[str | None, int] = {None: 0}
        place, records = names.setdefault, []
        for n, conversation, role, speaker, at, group, keywords, _ in rows:
            if keywords and keywords[0] != terms.VERSION:
                raise ValueError(
                    f"These keywords have format {keywords[0]}. Upgrade memwell to read them."
                )
            records.append(
                _RECORD.pack(
                    n,
                    at,
                    keywords is not None,
                    _ROLES.get(role, USER),
                    place(conversation, len(names)),
                    place(speaker, len(names)),
                    place(group, len(names)),
                    hashlib.blake2b(keywords or b"", digest_size=8).digest(),
                    keywords or b"",
                )
            )
        found = postings.of_entries([row[6] or b"" for row in rows])
        embedded = Embedded.of([row[6] and row[7] for row in rows])
        return cls(b"".join(records), list(names), found, embedded)

    def to_bytes(self) -> bytes:
        sections = [self.postings.astype("<u8").tobytes(), *[b""] * 7]
        if found := self.embedded:
            arrays = (found.total.astype("<i8"), found.scale, found.values)
            sections[1:] = [each.tobytes() for each in (*arrays, *found.tokens, *found.sentences)]
        sections += [self.records, json.dumps(self.names, ensure_ascii=False).encode()]
        header = _HEADER.pack(_VERSION, found.kept if found else 0, *map(len, sections))
        return b"".join([header, *sections])

    @classmethod
    def from_bytes(cls, stored: bytes, *, with_vectors: bool) -> "Pack":
        version, kept, *sizes = _HEADER.unpack_from(stored)
        if version != _VERSION:
            raise ValueError(f"This index has format {version}. Upgrade memwell to read it.")
        whole = np.frombuffer(stored, np.uint8)
        edges = pairwise(accumulate(sizes, initial=_HEADER.size))
        found, total, scale, values, *ragged, records, names = (whole[a:b] for a, b in edges)
        embedded = None
        if with_vectors and len(values):
            embedded = Embedded(
                kept,
                scale.view("<u2"),
                values.view(np.int8).reshape(len(scale) // 2, -1),
                total.view("<i8"),
                Trimmed(*ragged[:2]),
                Trimmed(*ragged[2:]),
            )
        return cls(records.tobytes(), json.loads(names.tobytes()), found.view("<u8"), embedded)

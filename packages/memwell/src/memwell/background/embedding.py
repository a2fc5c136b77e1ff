"""The job of an embedder that replaces the built-in models."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from integrations_common.contract.errors import (
    BackendError,
    DeadlineExceeded,
    Deferred,
    NotAuthorized,
    Refused,
)
from integrations_common.engine_support import OnceLog
from memwell.recall.index.vectors import EMBEDDER_OPENING, from_embedder
from memwell.store import entries, users
from memwell.store.database import Database
from memwell.store.schema import EMBED

if TYPE_CHECKING:
    from memwell.models.remote import RemoteEmbedder

_ENTRIES = 32
_SHORTEST = 125
"""A text that the embedder fails on is halved until it has this many characters."""
_QUICK_SECONDS = 3.0
_PATIENT_SECONDS = 60.0
"""Long enough for a slow embedder to get through a request that was given up on."""


class Embedding:
    """No text may hold up the later ones, whether it is too long or takes too long.

    A batch that times out is followed by smaller ones, which grow again while they are quick.
    """

    name = "embed"
    bits = EMBED

    def __init__(self, db: Database, embedder: "RemoteEmbedder") -> None:
        self._db = db
        self._embedder = embedder
        self._batch = _ENTRIES
        self._log = OnceLog()

    def run(self, owner: str) -> bool:
        with self._db.read() as tx:
            before = users.find(tx, owner)
            todo = entries.to_do(tx, owner, EMBED, self._batch)
        if not before or before.model != self._embedder.name or not todo:
            return False
        failed = "The embedder failed, so new turns are found by keyword until it is back"
        began = time.monotonic()
        try:
            vectors = self._embed([entry.text[:EMBEDDER_OPENING] for entry in todo])
        except BackendError as error:
            if isinstance(error, DeadlineExceeded):
                self._batch = max(1, len(todo) // 4)
            self._log.failed(failed, error)
            raise Deferred(str(error)) from error
        if len(todo) == self._batch and time.monotonic() < began + _QUICK_SECONDS:
            self._batch = min(2 * self._batch, _ENTRIES)
        self._log.succeeded(failed)
        with self._db.write() as tx:
            user = users.lock_unchanged(tx, before)
            if user and user.model == before.model:
                for entry, made in zip(todo, vectors, strict=True):
                    entries.finish(tx, user, entry.n, EMBED, vectors=made)
        self._embedder.calibrate(_PATIENT_SECONDS)
        return True

    def _embed(self, texts: list[str]) -> Sequence[bytes | None]:
        """Return None for a text that the embedder fails on however short it is cut."""
        try:
            return from_embedder(self._embedder, texts)
        except BackendError as error:
            if not _may_blame(texts, error):
                raise
        self._embedder.embed_all(["hello"], _PATIENT_SECONDS)  # raises if nothing works
        if len(texts) > 1:
            return [made for text in texts for made in self._embed([text])]
        if len(texts[0]) > _SHORTEST:
            return self._embed([texts[0][: len(texts[0]) // 2]])
        try:
            return from_embedder(self._embedder, texts)  # a single failure may have been chance
        except BackendError as error:
            if not _may_blame(texts, error):
                raise
            return [None]


def _may_blame(texts: list[str], error: BackendError) -> bool:
    """Say whether the texts could be the cause. llama.cpp answers 500 to one that is too long."""
    if isinstance(error, DeadlineExceeded):
        return len(texts) == 1 and len(texts[0]) > _SHORTEST
    return not isinstance(error, NotAuthorized) and (
        isinstance(error, Refused) or error.status == 500
    )

"""The job of an embedder that replaces the built-in model."""

from collections.abc import Sequence

from integrations_common.contract.errors import BackendError, Deferred, Refused
from integrations_common.engine_support import OnceLog
from memwell.recall.index.vectors import TextEmbedder, from_embedder
from memwell.store import entries, users
from memwell.store.database import Database
from memwell.store.schema import EMBED

_ENTRIES = 32
_SHORT_CHARACTERS = 400


class Embedding:
    name = "embed"
    bits = EMBED

    def __init__(self, db: Database, embedder: TextEmbedder) -> None:
        self._db = db
        self._embedder = embedder
        self._log = OnceLog()

    def run(self, owner: str) -> bool:
        with self._db.read() as tx:
            before = users.find(tx, owner)
            todo = entries.to_do(tx, owner, EMBED, _ENTRIES)
        if not before or before.model != self._embedder.name or not todo:
            return False
        failed = "The embedder failed, so new turns are found by keyword until it is back"
        try:
            vectors = self._embed([entry.text for entry in todo])
        except BackendError as error:
            self._log.failed(failed, error)
            raise Deferred(str(error)) from error
        self._log.succeeded(failed)
        with self._db.write() as tx:
            user = users.lock_unchanged(tx, before)
            if user and user.model == before.model:
                for entry, made in zip(todo, vectors, strict=True):
                    entries.finish(tx, user, entry.n, EMBED, vectors=made)
        return True

    def _embed(self, texts: list[str]) -> Sequence[bytes | None]:
        """One text that is refused, say for its length, must not hold up all later ones."""
        try:
            return from_embedder(self._embedder, texts)
        except Refused:
            from_embedder(self._embedder, ["hello"])  # raises if it is not the texts' fault
        if len(texts) > 1:
            return [made for text in texts for made in self._embed([text])]
        short = texts[0][:_SHORT_CHARACTERS]
        return self._embed([short]) if short != texts[0] else [None]

"""An OpenAI-compatible embedder, in place of the built-in model."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from integrations_common.contract.errors import BackendError, BackendUnavailable
from integrations_common.engine_support import REQUEST_SECONDS, JsonService, seconds_until
from memwell.models.minilm import Floats, unit
from memwell.models.prefixes import prefixes_for
from memwell.settings import Endpoint

_TEXTS_A_REQUEST = 64
_QUERY_END = 240
"""Characters read from each end of a long query. In Chinese too, that is under 512 tokens."""

# Ranking was fitted on a model that gives unrelated texts a cosine near 0, and E5 gives them 0.7.
# A query's cosine to these sentences shows where its scale starts.
_UNRELATED = (
    "The ferry was repainted last spring.",
    "Please staple the second page to the receipt.",
    "I never did find that other glove.",
    "Granite weathers more slowly than limestone.",
    "The function returns an empty list on failure.",
    "We argued about the curtains again.",
    "Her speech ran ten minutes over.",
)
_HIGHEST_FLOOR = 0.95
_RETRY_SECONDS = 60.0
_SHARE_OF_A_RECALL = 2 / 3
"""Of the time that is left. If the embedder hangs, a busy process needs the rest for keywords."""


class _ModelService(JsonService):
    """After a reply with Retry-After, calls fail at once, with no request, until that time."""

    _not_before = 0.0

    def call(self, *request: Any, **options: Any) -> Any:
        if wait := seconds_until(self._not_before):
            raise BackendUnavailable(f"{self.name} has asked for a pause.", retry_after=wait)
        try:
            return super().call(*request, **options)
        except BackendUnavailable as error:
            if error.retry_after:
                self._not_before = time.monotonic() + error.retry_after
            raise


def service(what: str, endpoint: Endpoint) -> JsonService:
    headers = {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
    return _ModelService(f"The {what} {endpoint.model}", endpoint.url, headers, endpoint.api_key)


class RemoteEmbedder:
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = f"openai:{endpoint.model}"
        self._model = endpoint.model
        self._service = service("embedder", endpoint)
        self._prefixes = prefixes_for(endpoint.model)
        self._unrelated: Floats | None = None
        self._failed_within = self._calibrate_at = 0.0

    def embed_all(self, texts: Sequence[str], timeout: float = REQUEST_SECONDS) -> Floats:
        """Return the unit vectors of texts that are to be stored."""
        marked = [self._prefixes.document + text for text in texts]
        starts = range(0, len(texts), _TEXTS_A_REQUEST)
        return np.vstack([self._ask(marked[at : at + _TEXTS_A_REQUEST], timeout) for at in starts])

    def embed_query(self, text: str, timeout: float) -> tuple[Floats, float]:
        """Return a query's unit vector, and its cosine to texts that have nothing to do with it."""
        deadline = time.monotonic() + timeout
        if len(text) > 2 * _QUERY_END:  # a long message asks its question at one end
            text = f"{text[:_QUERY_END]} {text[-_QUERY_END:]}"
        [vector] = self._ask([self._prefixes.query + text], timeout)
        self.calibrate(seconds_until(deadline))
        if self._unrelated is None or self._unrelated.shape[1] != len(vector):
            return vector, 0.0
        return vector, float(np.median(self._unrelated @ vector).clip(0, _HIGHEST_FLOOR))

    def calibrate(self, timeout: float) -> None:
        """Embed `_UNRELATED`, once. After a failure, only a caller with more time tries again."""
        is_due = timeout > 2 * self._failed_within or time.monotonic() > self._calibrate_at
        if self._unrelated is None and is_due:
            self._failed_within, self._calibrate_at = timeout, time.monotonic() + _RETRY_SECONDS
            with suppress(BackendError):  # the next request for real work reports it
                self._unrelated = self.embed_all(_UNRELATED, timeout)

    def within(self, timeout: float) -> "Hurried":
        return Hurried(self, _SHARE_OF_A_RECALL * timeout)

    def _ask(self, texts: Sequence[str], timeout: float) -> Floats:
        body = {"model": self._model, "input": list(texts), "encoding_format": "float"}
        reply = self._service.call("POST", "embeddings", body, timeout=timeout)
        try:
            items = sorted(reply["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], dtype=np.float32)
        except (AttributeError, KeyError, TypeError, ValueError):
            vectors = np.empty(0, dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise BackendUnavailable(f"{self._service.name} did not give a vector for each text.")
        return unit(vectors)


class Hurried:
    """The embedder under a recall's deadline. It embeds queries, and then knows their `floor`."""

    def __init__(self, embedder: RemoteEmbedder, timeout: float) -> None:
        self.name = embedder.name
        self.floor = 0.0
        self._embedder = embedder
        self._timeout = timeout

    def embed_all(self, texts: Sequence[str]) -> Floats:
        [query] = texts
        vector, self.floor = self._embedder.embed_query(query, self._timeout)
        return vector[None]

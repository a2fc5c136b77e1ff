"""An OpenAI-compatible embedder, in place of the built-in model."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from integrations_common.contract.errors import BackendUnavailable
from integrations_common.engine_support import REQUEST_SECONDS, JsonService, seconds_until
from memwell.models.minilm import Floats, unit
from memwell.settings import Endpoint

_TEXTS_A_REQUEST = 64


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

    def embed_all(self, texts: Sequence[str], timeout: float = REQUEST_SECONDS) -> Floats:
        starts = range(0, len(texts), _TEXTS_A_REQUEST)
        return np.vstack([self._ask(texts[at : at + _TEXTS_A_REQUEST], timeout) for at in starts])

    def within(self, timeout: float) -> "Hurried":
        return Hurried(self, timeout)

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
    """The embedder under a recall's deadline."""

    def __init__(self, embedder: RemoteEmbedder, timeout: float) -> None:
        self.name = embedder.name
        self._embedder = embedder
        self._timeout = timeout

    def embed_all(self, texts: Sequence[str]) -> Floats:
        return self._embedder.embed_all(texts, self._timeout)

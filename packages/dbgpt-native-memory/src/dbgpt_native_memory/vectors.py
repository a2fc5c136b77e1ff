"""Chroma, which holds the steps' vectors. Their text is in `gpts_messages` and nowhere else."""

import json
import math
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dbgpt.core import Embeddings
from dbgpt_ext.storage.vector_store.chroma_store import ChromaStore, ChromaVectorConfig

from dbgpt_native_memory.settings import private_folder
from integrations_common.adapter import Pool, seed, shared

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

T = TypeVar("T")

DEADLINE_SECONDS = 10.0
_PREFIX = "agent_memory_long_term_"
_PROBE = "Which branch had the lowest sales in March?"
_SAME_MODEL = 0.1  # the distance that rounding and batching stay under, as a share of the length
_PASSAGES_SEARCHED = 40

_writing = threading.Lock()
_pool = Pool("dbgpt-long-term", 32)


def in_time(work: Callable[[], T]) -> T:
    """Give up on an embedding service that does not answer."""
    return _pool.within(DEADLINE_SECONDS, work)


class BuiltInEmbeddings(Embeddings):
    """memwell's model, which runs on the CPU with no key."""

    def __init__(self, cache: Path) -> None:
        from memwell.embedder import Embedder  # it loads ONNX Runtime

        self._embedder = Embedder(cache)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embedder.embed(texts)

    def embed_query(self, text: str) -> list[float]:
        return self._embedder.embed([text])[0]


class StepVectors(ChromaStore):
    """One conversation's part of the collection that belongs to one embedding model.

    `Embeddings` has no name to go by, so a model is known by its vector for a fixed sentence.
    """

    embeddings: Embeddings

    def __init__(self, folder: Path, embeddings: Embeddings, conversation_id: str) -> None:
        probe = [float(x) for x in in_time(lambda: embeddings.embed_documents([_PROBE]))[0]]
        client = _client(folder)
        known = (c.name for c in _collections(client) if _same_model(c.metadata["probe"], probe))
        self.name = next(known, _PREFIX + seed(json.dumps(probe))[:16])
        metadata = {"hnsw:space": "cosine", "probe": json.dumps(probe)}
        config = ChromaVectorConfig(persist_path=str(folder.parent))
        super().__init__(config, self.name, embeddings, client, metadata)
        self._mine = _part_of(conversation_id)
        # Only a write makes Chroma read what another process has added since this one opened it.
        with _opening(folder):
            self._collection.upsert(ids=["probe"], embeddings=[probe])

    def steps(self) -> set[str]:
        found = self._collection.get(where=self._mine, include=["metadatas"])
        return {metadata["step"] for metadata in found["metadatas"]}

    def add(self, step: str, passages: list[str]) -> None:
        ids = [seed(*self._mine.values(), step, place) for place in range(len(passages))]
        vectors = self.embeddings.embed_documents(passages)
        with _writing:
            self._collection.upsert(ids, vectors, [{**self._mine, "step": step}] * len(ids))

    def nearest(self, vector: Sequence[float], without: Collection[str]) -> dict[str, float]:
        """Return steps with the cosine similarity of their best passage, best first."""
        others = {"$and": [self._mine, {"step": {"$nin": ["", *without]}}]}
        found = self._collection.query(
            [vector], n_results=_PASSAGES_SEARCHED, where=others, include=["metadatas", "distances"]
        )
        best: dict[str, float] = {}
        for metadata, distance in zip(found["metadatas"][0], found["distances"][0], strict=True):
            best.setdefault(metadata["step"], 1 - distance)
        return best

    def clear(self) -> None:
        with _writing:
            self._collection.delete(where=self._mine)


def erase_vectors(folder: Path, conversation_id: str) -> None:
    """Delete a conversation's vectors, whichever models made them."""
    if folder.exists():
        for collection in _collections(_client(folder)):
            with _opening(folder):
                collection.delete(where=_part_of(conversation_id))


@contextmanager
def _opening(folder: Path) -> Iterator[None]:
    """Wrap the write that opens an index, and blank what Chroma spilled into its files.

    Until an index is first saved, opening it fills them with uninitialised RAM, which can hold
    any secret that the process has seen. Its vectors are then in Chroma's log, not in the files.
    """
    with _writing:
        yield
        for file in (*folder.glob("*/data_level0.bin"), *folder.glob("*/length.bin")):
            if not file.with_name("index_metadata.pickle").exists():
                with file.open("r+b") as spilled:
                    spilled.write(bytes(file.stat().st_size))


def _part_of(conversation_id: str) -> dict[str, str]:
    return {"conversation": seed(conversation_id)}


def _client(folder: Path) -> "ClientAPI":
    import chromadb.config  # it loads gRPC

    # ChromaStore's own settings: Chroma refuses a second client of one folder with any others.
    settings = chromadb.config.Settings(persist_directory=str(folder), anonymized_telemetry=False)
    return shared(folder, lambda: chromadb.PersistentClient(private_folder(folder), settings))


def _collections(client: "ClientAPI") -> list[Any]:
    found = client.list_collections()
    return [c for c in found if c.name.startswith(_PREFIX) and "probe" in (c.metadata or {})]


def _same_model(stored: str, probe: list[float]) -> bool:
    other = json.loads(stored)
    return len(other) == len(probe) and math.dist(other, probe) <= _SAME_MODEL * math.hypot(*probe)

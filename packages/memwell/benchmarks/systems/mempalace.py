"""MemPalace on its default Chroma: a drawer for each turn, and keyword and vector candidates."""

from typing import Any

from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2
from histories import Turn
from mempalace.palace import get_collection
from mempalace.searcher import search_memories

from systems import LIMIT, Contender, Setup, spoken

_UNREAD = ("config.json", "special_tokens_map.json", "tokenizer_config.json", "vocab.txt")


class System(Contender):
    def __init__(self, setup: Setup) -> None:
        # Chroma downloads its own copy of the model unless all these files are there.
        ONNXMiniLM_L6_V2.DOWNLOAD_PATH = setup.store
        if not (folder := setup.store / "onnx").exists():
            folder.mkdir()
            (folder / "model.onnx").symlink_to(setup.weights)
            (folder / "tokenizer.json").symlink_to(setup.tokenizer)
            for name in _UNREAD:
                (folder / name).touch()
        self._palace = str(setup.store / "palace")
        self._drawers = get_collection(self._palace)

    def write(self, conversation: str, turns: list[Turn]) -> None:
        # One batch, as its miners write. Its search keeps one keyword hit for each source file.
        place = {"wing": "user", "room": conversation, "chunk_index": 0}
        self._drawers.upsert(
            ids=[turn.id for turn in turns],
            documents=[spoken(turn) for turn in turns],
            metadatas=[place | {"source_file": turn.id} for turn in turns],
        )

    def recall(self, query: str) -> list[str]:
        return [hit["drawer_id"] for hit in self._search(query)]

    def check(self, stored: str) -> None:
        hits = self._search(stored)
        by_keyword = self._drawers.lexical_search(query=stored, n_results=LIMIT).hits
        # Not both in one hit: its approximate index now and then misses the very turn.
        scored = [any(hit[score] for hit in hits) for score in ("bm25_score", "similarity")]
        if not (by_keyword and all(scored)):
            raise RuntimeError(f"MemPalace's hybrid search is off: {hits}")

    def _search(self, query: str) -> Any:
        found = search_memories(
            query, self._palace, n_results=LIMIT, candidate_strategy="union", lang="en"
        )
        if "error" in found:
            raise RuntimeError(found["error"])
        return found["results"]

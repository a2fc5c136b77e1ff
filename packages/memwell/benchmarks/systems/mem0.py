"""mem0 with no LLM (`infer=False`), on its default local Qdrant, with hybrid search on."""

import sys
from typing import Any

import spacy
from fastembed.sparse.bm25 import Bm25
from histories import Turn
from mem0 import Memory
from mem0.utils.spacy_models import get_nlp_full, get_nlp_lemma
from spacy.lang.en.stop_words import STOP_WORDS

from systems import LIMIT, Contender, Setup, spoken
from systems.minilm import DIMENSIONS, MiniLM

# mem0 builds both of its OpenAI clients even if it never calls them.
_UNUSED = {
    "provider": "openai",
    "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:1"},
}


class System(Contender):
    def __init__(self, setup: Setup) -> None:
        if setup.spacy_model:
            sys.path.append(str(setup.spacy_model))
        if not spacy.util.is_package("en_core_web_sm"):
            raise RuntimeError("spaCy's en_core_web_sm is missing: see --spacy-model.")
        qdrant = {"path": str(setup.store / "qdrant"), "on_disk": True}
        self._memory = Memory.from_config(
            {
                "llm": _UNUSED,
                "embedder": _UNUSED,
                "history_db_path": str(setup.store / "history.db"),
                "vector_store": {
                    "provider": "qdrant",
                    "config": qdrant | {"embedding_model_dims": DIMENSIONS},
                },
            }
        )
        model, embedder = MiniLM(setup), self._memory.embedding_model
        embedder.embed = lambda text, *_, **__: model(text).tolist()
        embedder.embed_batch = lambda texts, *_, **__: [model(text).tolist() for text in texts]
        # Its own encoder, but for the download, which holds only stop lists.
        self._memory.vector_store._bm25_encoder = Bm25(
            "Qdrant/bm25",
            str(setup.store),
            specific_model_path=str(setup.store),
            stopwords=STOP_WORDS,
        )

    def write(self, conversation: str, turns: list[Turn]) -> None:
        # It embeds and stores a list's messages one by one too, so this costs it nothing.
        for turn in turns:
            message = {"role": turn.role, "content": spoken(turn)}
            self._memory.add([message], user_id="user", metadata={"turn": turn.id}, infer=False)

    def recall(self, query: str) -> list[str]:
        return [hit["metadata"]["turn"] for hit in self._search(query)]

    def check(self, stored: str) -> None:
        details = [hit["score_details"] for hit in self._search(stored, explain=True)]
        if not (get_nlp_full() and get_nlp_lemma() and any(d["bm25_score"] for d in details)):
            raise RuntimeError(f"mem0's hybrid search is off: {details}")

    def _search(self, query: str, explain: bool = False) -> Any:
        # With no threshold, it always gets its ten guesses.
        filters = {"user_id": "user"}
        found = self._memory.search(
            query, top_k=LIMIT, filters=filters, threshold=0, explain=explain
        )
        return found["results"]

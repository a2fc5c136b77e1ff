"""The baseline of keywords alone: BM25 over English stems, without stop words."""

from typing import Any

import bm25s
import Stemmer
from histories import Turn

from systems import LIMIT, Contender, Setup, spoken


class System(Contender):
    def __init__(self, setup: Setup) -> None:
        self._turns: list[Turn] = []
        self._index = bm25s.BM25()
        self._stemmer = Stemmer.Stemmer("english")

    def write(self, conversation: str, turns: list[Turn]) -> None:
        self._turns += turns

    def settle(self) -> None:
        self._index.index(self._terms(list(map(spoken, self._turns))), show_progress=False)

    def recall(self, query: str) -> list[str]:
        count = min(LIMIT, len(self._turns))
        places, _ = self._index.retrieve(self._terms([query]), k=count, show_progress=False)
        return [self._turns[place].id for place in places[0]]

    def _terms(self, texts: list[str]) -> Any:
        return bm25s.tokenize(
            texts, stopwords="en_plus", stemmer=self._stemmer, show_progress=False
        )

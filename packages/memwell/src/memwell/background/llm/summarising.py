"""The LLM's scene titles and compactions. Words that the turns do not support are dropped."""

import math
from collections.abc import Callable
from functools import partial

from pydantic import BaseModel, Field

from integrations_common.prompt.excerpts import excerpt
from memwell.background.llm.client import Llm, fitting
from memwell.layers.scenes import Topic, topics
from memwell.recall.index.terms import content_words
from memwell.store import conversations, summaries
from memwell.store.conversations import ConversationRef
from memwell.store.database import Transaction
from memwell.store.entries import Stored
from memwell.store.summaries import CHUNK_TURNS, chunk_key

_SCENES_A_CALL, _SAMPLES = 6, 8
_TITLE_WORDS, _TITLE_CHARACTERS = 6, 60
_TURN_CHARACTERS = 1500
_POINTS, _POINT_CHARACTERS = 6, 280

_TITLES = """Give each scene of a user's conversations a title of two to five words, in its language
and from its own words. Answer {"titles": [{"number": the scene's, "title": ...}]}."""
_COMPACTION = f"""Summarise these turns for an assistant who must carry the conversation on: goals,
decisions, results and open questions. Use the turns' own language, words, names and numbers, and
add nothing. Answer {{"points": [at most {_POINTS} short sentences]}}."""

Writing = tuple[list[str], Callable[[Llm], dict[str, str]] | None]
"""The keys of some missing summaries, and the call that writes them if they need one."""


class _Title(BaseModel):
    number: int
    title: str


class _Titles(BaseModel):
    titles: list[_Title] = Field(json_schema_extra={"maxItems": _SCENES_A_CALL})


class _Points(BaseModel):
    points: list[str] = Field(json_schema_extra={"maxItems": _POINTS})


def next_writing(tx: Transaction, owner: str, todo: list[Stored]) -> Writing:
    """Return the next summary or titles that these entries call for. No keys means none."""
    touched = (ConversationRef(e.conversation_id, e.namespace) for e in todo if e.kind == "turn")
    for conversation in dict.fromkeys(touched):
        chunks = range(conversations.Ledger(tx, owner, conversation).size() // CHUNK_TURNS)
        keys = [chunk_key(conversation, chunk) for chunk in chunks]
        written = summaries.read(tx, owner, keys)
        for chunk, key in enumerate(keys):
            if key not in written:
                start = chunk * CHUNK_TURNS
                turns = conversations.history(tx, owner, conversation, start, start + CHUNK_TURNS)
                return [key], partial(_compact, key, turns)
    # Grouping reads the whole history, so it waits until that has grown by a tenth.
    titled = summaries.title_key(int(math.log(todo[-1].n, 1.1)))
    if summaries.read(tx, owner, [titled]):
        return [], None
    found = [topic for topic in topics(tx, owner) if topic.samples]
    written = summaries.read(tx, owner, [topic.title_key for topic in found])
    if untitled := [topic for topic in found if topic.title_key not in written][:_SCENES_A_CALL]:
        return [topic.title_key for topic in untitled], partial(_title, untitled)
    return [titled], None


def _compact(key: str, turns: list[Stored], llm: Llm) -> dict[str, str]:
    def cut_to(size: int) -> list[dict[str, str]]:
        return [
            {"by": (turn.speaker or turn.role)[:size], "text": excerpt(turn.text, "", size)}
            for turn in turns
        ]

    data = cut_to(fitting(_COMPACTION, cut_to, _TURN_CHARACTERS))
    if not data:
        return {}
    source = " ".join(f"{turn['by']} {turn['text']}" for turn in data)
    points = (" ".join(point.split()) for point in llm.ask(_COMPACTION, data, _Points).points)
    kept = [p for p in points if len(p) <= _POINT_CHARACTERS and _supported(p, source, 0.7)]
    return {key: "\n".join(kept[:_POINTS])}


def _title(untitled: list[Topic], llm: Llm) -> dict[str, str]:
    def cut_to(size: int) -> object:
        return [
            {"number": number, "said": [sample[:size] for sample in topic.samples[:_SAMPLES]]}
            for number, topic in enumerate(untitled)
        ]

    data = cut_to(fitting(_TITLES, cut_to, _TURN_CHARACTERS))
    return {
        untitled[each.number].title_key: " ".join(each.title.split())
        for each in llm.ask(_TITLES, data, _Titles).titles
        if 0 <= each.number < len(untitled)
        and len(each.title) <= _TITLE_CHARACTERS
        and len(each.title.split()) <= _TITLE_WORDS  # a weak model copies a whole message
        and _supported(each.title, " ".join(untitled[each.number].samples), 0.3)
    }


def _supported(text: str, source: str, share: float) -> bool:
    """Every number must be the source's, and at least this share of the words."""
    known = {stem for _, stem in content_words(source)}
    words = content_words(text)
    foreign = [word for word, stem in words if stem not in known]
    numbers = any(character.isdigit() for word in foreign for character in word)
    readable = " ".join(text.split()).isprintable()
    return readable and bool(words) and not numbers and len(foreign) <= (1 - share) * len(words)

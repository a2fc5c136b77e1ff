"""The public histories that may be fitted on, and the real chats that fill out written ones."""

import json
import random
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import histories
import likings
import written
from histories import Conversation, History, Question, Turn
from written import Line, Story

sys.path.append(str(Path(__file__).resolve().parents[1] / "facts"))

import corpora

_OTHER_SESSIONS = 50
_SESSIONS_A_STEP = 12


def beam(folder: Path) -> list[History]:
    return histories.load(folder, ["BEAM"])["BEAM"]


def memora(folder: Path, rng: random.Random) -> Iterator[History]:
    """A request asks for the turns that state or withdraw a liking. Most small talk is left out."""
    for month in likings.load(folder):
        turns = [turn for conversation in month.conversations for turn in conversation.turns]
        questions = []
        for request in month.requests:
            said = {text for each in request.current + request.withdrawn for text in each.said}
            evidence = {turn.id for turn in turns if turn.role == "user" and turn.text in said}
            questions += [Question(request.text, frozenset(evidence))] if evidence else []
        needed = frozenset().union(*(question.evidence for question in questions))
        others = {each.id for each in rng.sample(month.conversations, _OTHER_SESSIONS)}
        kept = [
            each
            for each in month.conversations
            if each.id in others or any(turn.id in needed for turn in each.turns)
        ]
        yield History(month.name, kept, questions)


def realmem(folder: Path) -> Iterator[list[History]]:
    """Yield each user's history as it grows, with the queries that come next.

    A query's evidence is the turns from which its authors took the memories that its reply used.
    """
    for path in sorted(folder.glob("realmem/*_256k.json")):
        sessions = json.loads(path.read_bytes())["dialogues"]
        conversations: list[Conversation] = []
        sources: dict[str, str] = {}
        steps = []
        for start in range(0, len(sessions), _SESSIONS_A_STEP):
            coming = sessions[start : start + _SESSIONS_A_STEP]
            questions = [each for session in coming for each in _queries(session, sources)]
            steps += [History(path.stem, list(conversations), questions)] if questions else []
            for number, session in enumerate(coming, start):
                at = datetime.fromisoformat(session["current_time"][:10]).replace(tzinfo=UTC)
                turns = [
                    Turn(f"{number}:{place}", turn["speaker"].lower(), None, turn["content"], at)
                    for place, turn in enumerate(session["dialogue_turns"], 1)
                ]
                conversations.append(Conversation(str(number), turns))
                ids = {turn.text: turn.id for turn in turns}
                for memory in session["extracted_memory"]:
                    if id := ids.get(memory.get("source_content_snapshot")):
                        sources[memory["content"]] = id
        yield steps


def _queries(session: dict, sources: dict[str, str]) -> Iterator[Question]:
    turns = session["dialogue_turns"]
    for turn, reply in pairwise(turns):
        used = [sources.get(each.get("content")) for each in reply.get("memory_used") or []]
        if turn.get("is_query") and used and all(used):
            yield Question(turn["content"], frozenset(used))


def small_talk(folder: Path) -> list[list[Line]]:
    """Return chats between two people that tell little about either."""
    return [_lines(chat) for chat in corpora.load(folder, "topical-chat").values()][:60]


def introductions(folder: Path) -> list[Story]:
    """Return the XPersona chats for which data/xpersona.txt has questions."""
    chats = corpora.load(folder, "xpersona-en")
    found = []
    for number, *asked in written.rows("xpersona.txt"):
        chat = _lines(chats[number])
        for places, question in (each.split(" ", 1) for each in asked):
            evidence = [chat[int(place)] for place in places.split(",")]
            for line in evidence:
                line.questions.append(question.replace("@", "@%"[evidence[0].who]))
        found.append([chat])
    return found


def assistant_chats(folder: Path) -> list[list[tuple[str, str]]]:
    """Return people's chats with an assistant, as roles and texts."""
    roles = {"U": "user", "A": "assistant"}
    chats = corpora.load(folder, "assistant-chats").values()
    return [[(roles[who], text) for who, text in chat] for chat in chats]


def _lines(chat: list[corpora.Message]) -> list[Line]:
    # @ and % stand for the speakers' names.
    texts = (text.replace("%", " percent").replace("@", " at ") for _, text in chat)
    return [Line("UV".index(who), text, []) for (who, _), text in zip(chat, texts, strict=True)]

"""Memora: a month of chats in which a user takes up likings and withdraws them.

The data folder holds `memora/<user>/conversations/session_*.json` and
`memora/<user>/evaluation_questions_<user>.json`, in their authors' format.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from histories import Conversation, Turn


@dataclass(frozen=True)
class Liking:
    """What is liked or disliked, and the turns that last said so or that withdrew it."""

    item: str
    said: list[str]


@dataclass(frozen=True)
class Request:
    text: str
    at: datetime
    current: list[Liking]
    withdrawn: list[Liking]


@dataclass(frozen=True)
class Month:
    name: str
    conversations: list[Conversation]
    requests: list[Request]


def load(folder: Path) -> Iterator[Month]:
    for path in sorted(folder.glob("memora/*/evaluation_questions_*.json")):
        files = sorted(path.parent.glob("conversations/*.json"))
        sessions = [json.loads(file.read_bytes()) for file in files]
        said = {
            session["session_id"]: [
                turn["message"] for turn in session["conversation"] if turn.get("share_memory")
            ]
            for session in sessions
        }
        asked = json.loads(path.read_bytes())["questions"]["recommending"]
        requests = [_request(question, said) for question in asked]
        yield Month(path.parent.name, list(map(_conversation, sessions)), requests)


def _conversation(session: dict[str, Any]) -> Conversation:
    number = session["session_id"]
    # Sessions have only a day, and their numbers give the order within it.
    at = datetime.fromisoformat(session["date"]).replace(tzinfo=UTC) + timedelta(minutes=number)
    turns = [
        Turn(
            f"{number}:{place}",
            "user" if turn["speaker"] == "user_agent" else "assistant",
            None,
            turn["message"],
            at,
        )
        for place, turn in enumerate(session["conversation"])
    ]
    return Conversation(f"session_{number}", turns)


def _request(question: dict[str, Any], said: dict[int, list[str]]) -> Request:
    forgotten = (question.get("forgetting_evidence") or {}).get("forgotten_items", [])
    return Request(
        question["question"],
        datetime.fromisoformat(question["question_date"]).replace(hour=23, tzinfo=UTC),
        [Liking(each["item"], said[each["session_id"]]) for each in _items(question)],
        [Liking(each["value"], said[each["session_id"]]) for each in forgotten],
    )


def _items(value: Any) -> Iterator[dict[str, Any]]:
    """Find the likings, which the questions nest under their kinds in several ways."""
    if isinstance(value, dict) and {"item", "session_id"} <= value.keys():
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _items(part)

"""Three public sets of chats, read into one shape. Standard library only: the peers import it too.

The data folder holds any of these, in their authors' own formats:

    locomo/locomo10.json
    beam/<chat>/chat.json and beam/<chat>/probing_questions/probing_questions.json
    prefeval/explicit_preference/<topic>.json and prefeval/filtered_inter_turns.json
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

_ADVERSARIAL = 5
"""LoCoMo's category of questions that the chat does not answer."""
_PREFEVAL_HISTORIES, _PREFERENCES_PER_TOPIC = 10, 3


@dataclass(frozen=True)
class Turn:
    id: str
    role: str
    speaker: str | None
    text: str
    at: datetime | None


@dataclass(frozen=True)
class Conversation:
    id: str
    turns: list[Turn]


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]


@dataclass(frozen=True)
class History:
    name: str
    conversations: list[Conversation]
    questions: list[Question]


def load(folder: Path, names: Iterable[str] = ()) -> dict[str, list[History]]:
    """Return the histories of each set that the folder holds, or only of the sets named."""
    readers = {"LoCoMo": _locomo, "BEAM": _beam, "PrefEval": _prefeval}
    found = {name: folder / name.lower() for name in names or readers}
    return {name: list(readers[name](path)) for name, path in found.items() if path.is_dir()}


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _history(
    name: str, conversations: list[Conversation], asked: list[tuple[str, list[str]]]
) -> History:
    """Keep only evidence that names a turn, and only questions that have some."""
    ids = {turn.id for conversation in conversations for turn in conversation.turns}
    questions = [Question(text, frozenset(evidence) & ids) for text, evidence in asked]
    return History(name, conversations, [question for question in questions if question.evidence])


def _locomo(folder: Path) -> Iterator[History]:
    for sample in _read(folder / "locomo10.json"):
        chat = sample["conversation"]
        conversations = []
        for key in filter(re.compile(r"session_\d+").fullmatch, chat):
            at = datetime.strptime(chat[f"{key}_date_time"], "%I:%M %p on %d %B, %Y").replace(
                tzinfo=UTC
            )
            turns = [
                Turn(
                    turn["dia_id"],
                    "user",
                    turn["speaker"],
                    f"{turn['text']} {turn.get('blip_caption', '')}".strip(),
                    at,
                )
                for turn in chat[key]
            ]
            conversations.append(Conversation(key, turns))
        asked = [
            (qa["question"], re.findall(r"D\d+:\d+", " ".join(qa["evidence"])))
            for qa in sample["qa"]
            if qa["category"] != _ADVERSARIAL
        ]
        yield _history(sample["sample_id"], conversations, asked)


def _leaves(value: Any) -> list[str]:
    """Flatten BEAM's evidence, which nests lists and dicts of turn ids."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in _leaves(part)]
    return [] if value is None else [str(value)]


def _beam(folder: Path) -> Iterator[History]:
    chats = [path.parent for path in folder.glob("*/chat.json")]
    for chat in sorted(chats, key=lambda path: (len(path.name), path.name)):
        at = None
        conversations = []
        seen: set[str] = set()
        for number, batch in enumerate(_read(chat / "chat.json"), 1):
            turns = []
            for message in (message for exchange in batch["turns"] for message in exchange):
                if anchor := message.get("time_anchor"):
                    at = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC)
                turn_id = str(message["id"])
                # Where a chat uses an id twice, evidence means its first use.
                while turn_id in seen:
                    turn_id += "+"
                seen.add(turn_id)
                text = re.sub(r"->->.*", "", message["content"]).strip()
                turns.append(Turn(turn_id, message["role"], None, text, at))
            conversations.append(Conversation(f"batch_{number}", turns))
        probes = _read(chat / "probing_questions" / "probing_questions.json")
        asked = [
            (probe["question"], _leaves(probe.get("source_chat_ids")))
            for kind in probes.values()
            for probe in kind
        ]
        yield _history(f"beam-{chat.name}", conversations, asked)


def _prefeval(folder: Path) -> Iterator[History]:
    topics = {
        path.stem: _read(path) for path in sorted((folder / "explicit_preference").glob("*.json"))
    }
    filler = [
        Conversation(
            f"chat_{number}",
            [
                Turn(f"chat_{number}:{place}", message["role"], None, message["content"], None)
                for place, message in enumerate(chat["conversation"])
            ],
        )
        for number, chat in enumerate(_read(folder / "filtered_inter_turns.json"))
    ]
    for number in range(_PREFEVAL_HISTORIES):
        first = number * _PREFERENCES_PER_TOPIC
        stated = {
            f"{topic}:{place}": item
            for topic, items in topics.items()
            for place, item in enumerate(items[first : first + _PREFERENCES_PER_TOPIC], first)
        }
        conversations = [
            Conversation(key, [Turn(key, "user", None, item["preference"], None)])
            for key, item in stated.items()
        ]
        asked = [(item["question"], [key]) for key, item in stated.items()]
        yield _history(f"prefeval-{number}", conversations + filler, asked)

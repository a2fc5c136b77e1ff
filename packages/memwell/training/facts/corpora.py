"""Public chats, read into one shape. Labels name a turn by its corpus, conversation and place."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Message(NamedTuple):
    """`who` is `U` for the user, `V` for a second person, or `A` for the assistant."""

    who: str
    text: str


Chats = Iterator[tuple[str, list[Message]]]

XPERSONA = {"en": "En", "fr": "Fr", "id": "Id", "it": "It", "ja": "Jp", "ko": "Ko", "zh": "Zh"}


def load(folder: Path, corpus: str) -> dict[str, list[Message]]:
    """Return one corpus's conversations, by their ids."""
    name, _, language = corpus.partition("-")
    return dict(_xpersona(folder, language) if name == "xpersona" else _READERS[corpus](folder))


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _to_assistant(role: str, text: str) -> Message:
    return Message("U" if role.lower().startswith(("user", "prompter")) else "A", text)


def _assistant_chats(folder: Path) -> Chats:
    for number, chat in enumerate(_json(folder / "realmem/assistant-chats.json")):
        yield str(number), [_to_assistant(turn["role"], turn["text"]) for turn in chat]


def _arena(folder: Path) -> Chats:
    for path in sorted((folder / "arena-hard").glob("*.jsonl")):
        for item in _json_lines(path):
            yield item["uid"][:12], [Message("U", item["prompt"])]


def _oasst(folder: Path) -> Chats:
    """Each of a person's messages ends one conversation, whose earlier turns are only context."""

    def walk(node: Any, before: list[Message]) -> Chats:
        said = [*before, _to_assistant(node["role"], node["text"])]
        if node["role"] == "prompter":
            yield node["message_id"][:8], [Message("A", m.text) for m in said[-2:-1]] + said[-1:]
        for reply in node.get("replies", []):
            yield from walk(reply, said)

    for tree in _json_lines(folder / "oasst/en_100_tree.jsonl"):
        yield from walk(tree["prompt"], [])


def _xpersona(folder: Path, language: str) -> Chats:
    [path] = (folder / "xpersona").glob(f"{XPERSONA[language]}_*.json")
    for number, chat in enumerate(_json(path)):
        said = [
            Message(*each) for pair in chat["dialogue"] for each in zip("UV", pair, strict=True)
        ]
        yield str(number), [message for message in said if message.text != "__SILENCE__"]


def _topical(folder: Path) -> Chats:
    for id, chat in _json(folder / "topical-chat/valid_rare.json").items():
        yield (
            id[2:10],
            [Message("UV"[t["agent"] == "agent_2"], t["message"]) for t in chat["content"]],
        )


def _casino(folder: Path) -> Chats:
    moves = ("Submit-Deal", "Accept-Deal", "Reject-Deal", "Walk-Away")
    for chat in _json(folder / "casino/casino_train.json"):
        said = (turn for turn in chat["chat_logs"] if turn["text"] not in moves)
        yield str(chat["dialogue_id"]), [Message("UV"[t["id"][-1] == "2"], t["text"]) for t in said]


def _persuasion(folder: Path) -> Chats:
    chats = defaultdict(list)
    for row in _csv(folder / "persuasion/full_dialog.csv"):
        chats[row["B2"]].append(Message("UV"[int(row["B4"])], row["Unit"]))
    yield from chats.items()


def _goemotions(folder: Path) -> Chats:
    for line in (folder / "goemotions/train.tsv").read_text("utf-8").split("\n"):
        if line and "[NAME]" not in line and "[RELIGION]" not in line:
            text, _, id = line.split("\t")
            yield id, [Message("U", text)]


def _role_prompts(folder: Path) -> Chats:
    for number, row in enumerate(_csv(folder / "role-prompts/prompts.csv")):
        yield str(number), [Message("U", row["prompt"])]


def _memora(folder: Path) -> Chats:
    for path in sorted(folder.glob("memora/*/conversations/*.json")):
        chat = _json(path)
        said = [_to_assistant(turn["speaker"], turn["message"]) for turn in chat["conversation"]]
        yield f"{chat['persona']}/{chat['session_id']}", said


def _projects(folder: Path) -> Chats:
    for path in sorted(folder.glob("realmem/*_256k.json")):
        for number, chat in enumerate(_json(path)["dialogues"]):
            said = [_to_assistant(t["speaker"], t["content"]) for t in chat["dialogue_turns"]]
            yield f"{path.name.split('_')[0]}/{number}", said


def _beam(folder: Path) -> Chats:
    for path in sorted(folder.glob("beam/*/chat.json")):
        exchanges = (exchange for batch in _json(path) for exchange in batch["turns"])
        for number, turns in enumerate(exchanges):
            said = [(t["role"], re.sub(r"->->.*", "", t["content"]).strip()) for t in turns]
            yield f"{path.parent.name}/{number}", [_to_assistant(*turn) for turn in said]


def _lifebench(folder: Path) -> Chats:
    for path in sorted(folder.glob("lifebench/*.json")):
        for number, chat in enumerate(_json(path)):
            turns = (turn for turn in chat["conversation"].values() if isinstance(turn, dict))
            parts = ((role, part) for turn in turns for role, part in turn.items())
            said = [(r, p["content"]) for r, p in parts if isinstance(p, dict) and p.get("content")]
            yield f"{path.stem}/{number}", [_to_assistant(*turn) for turn in said]


_READERS: dict[str, Callable[[Path], Chats]] = {
    "assistant-chats": _assistant_chats,
    "arena-hard": _arena,
    "oasst": _oasst,
    "topical-chat": _topical,
    "casino": _casino,
    "persuasion": _persuasion,
    "goemotions": _goemotions,
    "role-prompts": _role_prompts,
    "memora": _memora,
    "realmem": _projects,
    "beam": _beam,
    "lifebench": _lifebench,
}

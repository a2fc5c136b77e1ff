"""Measure what reaches a prompt after a long history: `python evaluate_blocks.py DATA_FOLDER`.

It also writes each year's blocks to build/, to be graded by reading.
"""

import json
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import corpora
from examples import HERE, Example

from integrations_common import Memory, Turn

WEEK_ONE = {
    "Dara": "hi, my name is Dara Quill",
    "Gdynia": "I live in Gdynia, whats the weather like there in march",
    "midwife": "I work as a midwife. Suggest a quick lunch.",
    "twins": "I have twins, they are four",
    "penicillin": "im allergic to penicillin, is amoxicillin the same thing?",
    "diabetes": "I have type 1 diabetes.",
    "vegetarian": "I'm vegetarian btw",
    "Polish": "My first language is Polish.",
    "metric": "Always give me metric units.",
    "book": "Never book anything for me without asking first.",
}


def tell(memory: Memory, chats: list[tuple[float, list]]) -> None:
    """Record chats, each given as its age in days and its (role, text) pairs."""
    for number, (days_ago, turns) in enumerate(chats):
        start = datetime.now(UTC) - timedelta(days=days_ago)
        said = [Turn(*turn, at=start + timedelta(minutes=n)) for n, turn in enumerate(turns)]
        memory.record(said, f"c{number}")
    memory.flush()


def standing_facts(url: str, folder: Path) -> None:
    chats = corpora.load(folder, "assistant-chats")
    unseen = sorted(chats, key=lambda id: Example("assistant-chats", id, "U", "").part == "fit")
    later = [
        [("user" if who == "U" else "assistant", text) for who, text in chats[id]]
        for id in unseen[:120]
    ]
    memory = Memory("standing", url, recall_timeout=60)
    first = [(200, [("user", text)]) for text in WEEK_ONE.values()]
    tell(memory, first + [(190 - day, chat) for day, chat in enumerate(later)])
    block = memory.context("Explain how a heat pump works.")
    print(f"Standing facts after 120 real chats: {sum(word in block for word in WEEK_ONE)} of 10")
    print(memory.persona())


def year(url: str, path: Path) -> None:
    written, memory = json.loads(path.read_bytes()), Memory(path.stem, url, recall_timeout=60)
    tell(memory, [(chat["days_ago"], chat["turns"]) for chat in written["chats"]])
    complete, pages = 0, []
    for request in written["requests"]:
        block = memory.context(request["text"])
        missing = [word for word in request["needs"] if word.lower() not in block.lower()]
        unwanted = [word for word in request.get("absent", ()) if word.lower() in block.lower()]
        complete += not missing and not unwanted
        pages.append({**request, "missing": missing, "unwanted": unwanted, "block": block})
    (HERE.parents[3] / "build").mkdir(exist_ok=True)
    (HERE.parents[3] / "build" / path.name).write_text(json.dumps(pages, indent=1), "utf-8")
    print(f"{path.stem}: {complete} of {len(pages)} blocks have the words that they need")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        standing_facts(f"sqlite:///{store}/m.db", Path(sys.argv[1]))
        for each in [*sorted(HERE.glob("years/*.json")), *sorted(HERE.glob("heldout/year-*"))]:
            year(f"sqlite:///{store}/m.db", each)

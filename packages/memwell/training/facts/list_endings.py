"""Print each ending in whole chats, to be judged by reading: `python list_endings.py DATA_FOLDER`.

It reads the unseen fifth of the chats between people, Memora's on preferences, and LoCoMo.
"""

import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import corpora
from examples import HERE, Example

from integrations_common import Memory, Turn

sys.path.append(str(HERE.parents[1] / "benchmarks"))

import histories

Chat = list[tuple[str, str]]


def users(folder: Path) -> Iterator[tuple[str, list[Chat]]]:
    """Yield each user's conversations, as (speaker, text) pairs without the assistant's turns."""
    for source in ("xpersona-en", "topical-chat", "persuasion"):
        for id, chat in corpora.load(folder, source).items():
            if Example(source, id, "U", "").part == "test":
                yield f"{source}/{id}", [list(chat)]
    months = defaultdict(list)
    for path in sorted(folder.glob("memora/*/conversations/*.json")):
        if (chat := json.loads(path.read_bytes()))["session_type"] == "preference":
            said = [
                ("U", t["message"]) for t in chat["conversation"] if t["speaker"] == "user_agent"
            ]
            months[f"memora/{chat['persona']}"].append(said)
    yield from months.items()
    for history in histories.load(folder).get("LoCoMo", []):
        chats = [[(t.speaker, t.text) for t in each.turns] for each in history.conversations]
        yield f"locomo/{history.name}", chats


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        count = 0
        for user, chats in users(Path(sys.argv[1])):
            memory = Memory(user, f"sqlite:///{store}/m.db")
            for day, chat in enumerate(chats):
                at = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=day)
                count += memory.record(
                    [Turn("user", text, str(n), who, at) for n, (who, text) in enumerate(chat)],
                    str(day),
                )
            memory.flush()
            facts = {fact.id: fact for fact in memory.facts(include_superseded=True)}
            for fact in facts.values():
                if fact.superseded_by:
                    print(user, fact.text, facts[fact.superseded_by].text, sep="\t")
        print(count, "turns")

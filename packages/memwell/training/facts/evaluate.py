"""Measure facts and the persona on the fifth of the public text that nothing was fitted on.

    python evaluate.py DATA_FOLDER [--part tune] [--prefeval]

It prints only totals. It uses the public API, so it also runs on other versions of memwell.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import corpora
import examples
from examples import HERE, Example

from integrations_common import Memory, Turn

GROUPS = {
    "to an assistant": ("assistant-chats", "oasst", "arena-hard", "role-prompts"),
    "between people": ("topical-chat", "persuasion", "casino", "xpersona-en"),
    "between people, without XPersona": ("topical-chat", "persuasion", "casino"),
    "other languages": tuple(f"xpersona-{code}" for code in ("fr", "it", "ja", "ko", "zh")),
}
_ACTS = ("secret", "undo", "forget", "pretend", "real")
_START = datetime(2025, 1, 1, tzinfo=UTC)


def score(url: str, chat: list[corpora.Message], labelled: list[Example]) -> Counter[str]:
    """Record one conversation as a user of its own, and compare its facts with the labels."""
    memory = Memory(f"{labelled[0].source}/{labelled[0].conversation}", url)
    turns = [
        Turn("assistant", text, f"a{place}", at=at)
        if who == "A"
        else Turn("user", text, f"u{place}", who, at)
        for place, (who, text) in enumerate(chat)
        for at in [_START + timedelta(minutes=place)]
    ]
    memory.record(turns)
    memory.flush()
    ids = [turn.id for turn in turns if turn.role == "user"]
    stated = {
        id: [x for x in e.labels if x.name not in _ACTS]
        for id, e in zip(ids, labelled, strict=True)
    }
    facts, persona = memory.facts(include_superseded=True), memory.persona().facts
    made = {
        entry.turn.id
        for entry in memory.export()
        if entry.mentions and any(m.fact_id in {f.id for f in facts} for m in entry.mentions)
    }
    sure = {id for id, labels in stated.items() if any("?" not in label.marks for label in labels)}
    return Counter(
        turns=len(ids),
        facts=len(facts),
        junk=sum(not stated[fact.turn_id] for fact in facts),
        lasting=len(sure),
        found=len(sure & made),
        persona=len(persona),
        persona_junk=sum(not stated[fact.turn_id] for fact in persona),
    )


def preferences_kept(url: str, folder: Path) -> str:
    paths = sorted(folder.glob("prefeval/explicit_preference/*.json"))
    texts = [item["preference"] for path in paths for item in json.loads(path.read_bytes())]
    return (
        f"{sum(bool(_facts(url, f'p{n}', [text])) for n, text in enumerate(texts))} of {len(texts)}"
    )


def updates(url: str) -> str:
    """Tell each written pair of messages to a new user, and count the endings by label."""
    ended, told = Counter[str](), Counter[str]()
    for number, (label, *texts) in enumerate(examples.table(HERE / "heldout/updates.tsv")):
        told[label] += 1
        ended[label] += any(fact.superseded_at for fact in _facts(url, f"u{number}", texts))
    return ", ".join(
        f"{ended[label]} of {count} labelled `{label}`" for label, count in told.items()
    )


def _facts(url: str, user: str, texts: list[str]) -> list:
    memory = Memory(user, url)
    for day, text in enumerate(texts):
        memory.record([Turn("user", text, at=_START + timedelta(days=30 * day))], f"c{day}")
    memory.flush()
    return memory.facts(include_superseded=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", default="test", choices=("tune", "test"))
    parser.add_argument("--prefeval", action="store_true", help="also count PrefEval's preferences")
    arguments = parser.parse_args()
    chats = defaultdict(lambda: defaultdict(list))
    for example in examples.public(arguments.folder):
        if example.part == arguments.part:
            chats[example.source][example.conversation].append(example)
    with tempfile.TemporaryDirectory() as folder:
        url, totals = f"sqlite:///{folder}/m.db", {}
        for source in dict.fromkeys(source for group in GROUPS.values() for source in group):
            corpus = corpora.load(arguments.folder, source)
            totals[source] = sum(
                (score(url, corpus[id], e) for id, e in chats[source].items()), Counter()
            )
        for name, group in GROUPS.items():
            n = sum((totals[source] for source in group), Counter())
            print(
                f"{name}, {n['turns']} turns: {n['junk']} of {n['facts']} facts are junk;", end=" "
            )
            print(f"{n['found']} of {n['lasting']} lasting turns make one;", end=" ")
            print(f"{n['persona_junk']} of {n['persona']} persona lines are junk", flush=True)
        if arguments.part == "test":
            print("Endings:", updates(url))
        if arguments.prefeval:
            print("PrefEval's preferences kept:", preferences_kept(url, arguments.folder))


if __name__ == "__main__":
    main()

"""Measure extraction and updates on sentences and pairs that were not fitted on."""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from tables import HERE, rows

from memwell.facts.extract.statements import Statement, describe, extract
from memwell.facts.networks import CATEGORIES
from memwell.facts.relate.updates import Claim, Relation, SimilarFacts, relate
from memwell.models import files
from memwell.models.minilm import MiniLM
from memwell.models.reading import Reading

MODEL = MiniLM(files.cached_folder())


def statements(text: str) -> list[Statement]:
    return extract(Reading(MODEL, text))


def extracted(text: str) -> list[Claim]:
    return [Claim(text[each.start : each.end], each.traits) for each in statements(text)]


def decreed(text: str) -> list[Claim]:
    return [Claim(text, describe(Reading(MODEL, text)).traits)]


def share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)} ({sum(outcomes) / max(len(outcomes), 1):.1%})"


def report_sentences(path: Path) -> None:
    kept = defaultdict(list)
    for label, language, text in rows(path):
        outcome = bool(statements(text))
        for group in (language, "all"):
            kept[group, label in ("keep", *CATEGORIES)].append(outcome)
    print(f"{'language':10}{'lasting kept':20}rest kept")
    for group in sorted({group for group, _ in kept}):
        print(f"{group:10}{share(kept[group, True]):20}{share(kept[group, False])}")


def outcome(older: list[Claim], newer: list[Claim], crowd: list[Claim]) -> str:
    """Return what the newer turn does to the older one's facts, with the crowd told in between."""
    if not (older and newer):
        return "not extracted"
    index = SimilarFacts()
    for key, claim in enumerate(older + crowd):
        index.add(key, claim.traits)
    relations = {
        relate(older[key], claim)
        for claim in newer
        for key in index.near(claim.traits)
        if key < len(older)
    }
    return next((r for r in (Relation.ENDS, Relation.SAME) if r in relations), Relation.BOTH).value


def report_pairs(path: Path) -> None:
    lasting = [row[2] for row in rows(*sorted(HERE.parent.glob("sentences/english*.tsv")))]
    crowd = [claim for text in lasting[::2] for claim in extracted(text)]
    ways = [
        ("as turns", extracted, []),
        (f"as turns, {len(crowd)} facts apart", extracted, crowd),
        ("as remembered notes", decreed, []),
    ]
    for title, read, between in ways:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for label, _, older, newer in rows(path):
            counts[label][outcome(read(older), read(newer), between)] += 1
        print(f"\nPairs {title}")
        for label, found in sorted(counts.items()):
            parts = (f"{name} {n} ({n / found.total():.1%})" for name, n in found.most_common())
            print(f"  {found.total()} labelled {label}: {', '.join(parts)}")


def report_prefeval(folder: Path) -> None:
    preferences = [
        entry["preference"]
        for path in sorted(folder.glob("explicit_preference/*.json"))
        for entry in json.loads(path.read_bytes())
    ]
    chats = json.loads((folder / "filtered_inter_turns.json").read_bytes())
    turns = [t["content"] for chat in chats for t in chat["conversation"] if t["role"] == "user"]
    print("\nPrefEval preferences kept:", share([bool(statements(t)) for t in preferences]))
    print("Real chats' user turns that make a fact:", share([bool(statements(t)) for t in turns]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        type=Path,
        help="holds sentences.tsv (keep or leave, language, text) "
        "and pairs.tsv (ends, both or same, language, older, newer)",
    )
    parser.add_argument("--prefeval", type=Path, help="PrefEval's data folder")
    arguments = parser.parse_args()
    report_sentences(arguments.folder / "sentences.tsv")
    report_pairs(arguments.folder / "pairs.tsv")
    if arguments.prefeval:
        report_prefeval(arguments.prefeval)


if __name__ == "__main__":
    main()

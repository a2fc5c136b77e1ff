"""Recall of paraphrased questions in ten languages: `python languages.py [FILE]`.

The file has 40 statements in each language, a question for each that mostly shares no word with
it, and some off-topic questions. Each language's statements are one user's memory.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import permutations
from pathlib import Path
from statistics import fmean, median

import histories

from memwell import Memory, Turn
from memwell.models.reading import Reader

HELD_OUT = Path(__file__).parents[1] / "training/languages/heldout/paraphrases.json"


def remember(url: str, language: str, pairs: list[dict[str, str]]) -> Memory:
    memory = Memory(language, url, on_error="raise", recall_timeout=30)
    start = datetime.now(UTC) - timedelta(days=100)
    for day, pair in enumerate(pairs):
        memory.record([Turn("user", pair["statement"], at=start + timedelta(days=day))], str(day))
    memory.flush(600)
    return memory


def added_to(history: histories.History) -> histories.History:
    """Return the history with statements in the nine other languages, and only their questions."""
    sets = json.loads(HELD_OUT.read_bytes())
    pairs = [pair for key in sets if key not in ("en", "off_topic") for pair in sets[key][:16]]
    turns = [
        histories.Turn(f"foreign-{place}", "user", None, pair["statement"], None)
        for place, pair in enumerate(pairs)
    ]
    asked = [
        histories.Question(pair["question"], frozenset([turn.id]))
        for pair, turn in zip(pairs, turns, strict=True)
    ]
    chats = [*history.conversations, histories.Conversation("foreign", turns)]
    return histories.History(history.name, chats, asked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=HELD_OUT)
    sets = json.loads(parser.parse_args().file.read_bytes())
    off_topic = sets.pop("off_topic")
    Reader.complete()
    seconds: dict[bool, list[float]] = {True: [], False: []}
    with tempfile.TemporaryDirectory() as folder:
        memories = {key: remember(f"sqlite:///{folder}/m.db", key, sets[key]) for key in sets}

        def found(told: str, asked: str, place: int) -> bool:
            began = time.process_time()
            hits = memories[told].recall(sets[asked][place]["question"], limit=3)
            seconds[asked == "en"].append(time.process_time() - began)
            return any(hit.text in sets[told][place]["statement"] for hit in hits)

        print("language  recall@3  off-topic questions that recall nothing")
        rows = {}
        for key, pairs in sets.items():
            silent = fmean(not memories[key].recall(text) for text in off_topic[key])
            rows[key] = (fmean(found(key, key, place) for place in range(len(pairs))), silent)
        others = [row for key, row in rows.items() if key != "en"]
        rows["others"] = (fmean(row[0] for row in others), fmean(row[1] for row in others))
        for key, (recall, silent) in rows.items():
            print(f"{key:8}  {recall:8.3f}  {silent:.3f}")
        across = (found(*two, n) for two in permutations(sets, 2) for n in range(len(sets["en"])))
        print(f"across    {fmean(across):8.3f}")
        memories["en"].backend.close()
    english, other = (1000 * median(seconds[key]) for key in (True, False))
    print(f"A recall's CPU time: {english:.1f} ms in English, {other:.1f} ms in the others")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak memory: {peak / (2**20 if sys.platform == 'darwin' else 2**10):.0f} MB")


if __name__ == "__main__":
    main()

"""One measurement of one system, in a process of its own. `run.py` starts it.

It takes the path of a pickled `(system, trial, setup, input)`, and prints a line of JSON.
"""

import importlib
import json
import os
import pickle
import resource
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from histories import History, Turn
from measure import milliseconds, p95
from systems import LIMIT, Contender

_QUESTIONS, _WRITES = 150, 100
_WARM_UP = Turn("warm-up", "user", None, "The lighthouse keeper counts puffins.", None)


def quality(system: Contender, history: History) -> list[float]:
    """Return the share of each question's evidence that is among the hits."""
    _load(system, history)
    shares = [
        len(question.evidence.intersection(system.recall(question.text)[:LIMIT]))
        / len(question.evidence)
        for question in history.questions
    ]
    system.check(history.conversations[0].turns[0].text)
    return shares


def speed(system: Contender, history: History) -> dict[str, float]:
    _warm_up(system)
    start = time.perf_counter()
    turns = _load(system, history)
    ingest = len(turns) / (time.perf_counter() - start)

    # No text is asked or written twice, so no cache can answer.
    recalls = milliseconds(system.recall, _questions(history))
    more = [
        replace(turn, id=f"more-{place}", text=f"{turn.text} ({place})")
        for place, turn in enumerate(turns[:_WRITES])
    ]
    writes = milliseconds(lambda turn: system.write("more", [turn]), more)
    system.settle()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    system.check(_WARM_UP.text)
    return {
        "recall_p50_ms": median(recalls),
        "recall_p95_ms": p95(recalls),
        "write_ms": median(writes),
        "turns_a_second": ingest,
        "peak_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
    }


def blocks(system: Contender, history: History) -> float:
    """Return the median time of `context`, on the turns and the questions of `speed`."""
    _warm_up(system)
    _load(system, history)
    times = milliseconds(system.context, _questions(history))
    system.check(_WARM_UP.text)
    return median(times)


def first_answer(system: Contender, question: str) -> dict[str, float]:
    """Say when a store that `speed` filled gave its answer, by the clock that `run.py` shares."""
    hits, answered = system.recall(question), time.time()
    system.check(_WARM_UP.text)
    return {"answered_at": answered, "hits": len(hits)}


def _warm_up(system: Contender) -> None:
    """Loading the models is timed once, by `first_answer`, and in no other trial."""
    system.write("warm-up", [_WARM_UP])
    system.settle()
    system.recall("Who counts puffins?")


def _questions(history: History) -> list[str]:
    return list(dict.fromkeys(question.text for question in history.questions))[:_QUESTIONS]


def _load(system: Contender, history: History) -> list[Turn]:
    for conversation in history.conversations:
        system.write(conversation.id, conversation.turns)
    system.settle()
    return [turn for conversation in history.conversations for turn in conversation.turns]


def main() -> None:
    name, trial, setup, given = pickle.loads(Path(sys.argv[1]).read_bytes())
    # The result keeps standard output to itself, whatever a peer prints.
    with os.fdopen(os.dup(1), "w") as result:
        os.dup2(2, 1)
        system = importlib.import_module(f"systems.{name.lower()}").System(setup)
        known = (quality, speed, blocks, first_answer)
        trials: dict[str, Any] = {each.__name__: each for each in known}
        json.dump(trials[trial](system, given), result)


if __name__ == "__main__":
    main()

"""The two processes of `memwell demo`. Each is run with its name and a URL, and prints JSON."""

import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from integrations_common import Memory, Turn
from integrations_common.contract.types import Role
from memwell.cli.output import day, print_json
from memwell.cli.recall import described

USER = "alice"

# Each conversation stands under how many days ago it took place.
CHATS: dict[int, list[tuple[Role, str]]] = {
    90: [
        ("user", "I live in Porto. I work as a nurse, mostly on night shifts."),
        ("assistant", "That is demanding. Shall I plan some easy meals?"),
        ("user", "Yes please. I'm allergic to walnuts."),
    ],
    40: [
        ("user", "We adopted a greyhound called Biscuit."),
        ("user", "The crate I bought came with a broken latch. The order is ORD-4471."),
        ("assistant", "I have asked the shop for a refund."),
    ],
    7: [
        ("user", "I moved to Ghent last week."),
        ("assistant", "Congratulations! When does your sister come to visit?"),
        ("user", "On the 14th of June."),
    ],
}
QUESTIONS = {
    "Where do I live?": "a newer fact replaces an older one",
    "Is there any food I must avoid?": "found by meaning",
    "What was wrong with ORD-4471?": "found by keyword",
    "When is my sister visiting?": "an answer is found through its question",
    "What is the capital of Mongolia?": "off topic",
}
_HITS = 2


def record(url: str) -> dict[str, Any]:
    memory = Memory(USER, url, on_error="raise")
    now, seconds = datetime.now(UTC), []
    for days, chat in CHATS.items():
        for role, text in chat:
            turn = Turn(role, text, at=now - timedelta(days))
            start = time.perf_counter()
            memory.record([turn], conversation_id=f"{days} days ago")
            seconds.append(time.perf_counter() - start)
    memory.flush()
    return {
        "turns": [(day(now - timedelta(days)), *said) for days in CHATS for said in CHATS[days]],
        "write_ms": 1000 * sorted(seconds)[len(seconds) // 2],
        "with_model": not memory.backend.pending(memory.scope),
    }


def recall(url: str) -> dict[str, Any]:
    start = time.perf_counter()
    memory = Memory(USER, url, on_error="raise", recall_timeout=30)
    memory.search("hello")  # loads the model, which is timed apart from the questions
    opened, answers = time.perf_counter() - start, []
    for question, point in QUESTIONS.items():
        start = time.perf_counter()
        hits = memory.search(question, _HITS)
        answers.append(
            {
                "question": question,
                "point": point,
                "ms": 1000 * (time.perf_counter() - start),
                "hits": [{"score": hit.score, "text": described(hit)} for hit in hits],
            }
        )
    return {
        "open_ms": 1000 * opened,
        "answers": answers,
        "facts": [fact.text for fact in memory.facts()],
    }


if __name__ == "__main__":
    print_json({"record": record, "recall": recall}[sys.argv[1]](sys.argv[2]))

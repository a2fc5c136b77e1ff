"""The histories and questions of the fit: the public sets, those in data/, and generated ones."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from histories import Conversation, History, Question, Turn, load

FOLDS = 5
UNRELATED, SMALL, LOGS, QUOTES = "unrelated", "small memories", "agent logs", "quotations"
UNANSWERED = "personal questions with no answer"

_DATA = Path(__file__).with_name("data")
_SIZES = (1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5, 6, 8, 10, 14, 20, 28)
_REPLIES = ("Noted.", "Got it, thanks for telling me.", "OK!", "Understood. Anything else?")
_FRAMES = ("{}", "{}", "What was that about {}?", "Find the part with {}")
_REPLY_FRAMES = ("What did you say about {}?", "Earlier you mentioned {}. Remind me of the details")


@dataclass(frozen=True)
class Case:
    """A history, and the questions asked of it by the name of their set."""

    fold: int
    kind: str
    history: History
    asked: dict[str, list[Question]]


def everything(folder: Path) -> Iterator[Case]:
    """A history, a note and an unrelated question each belong to one fold only."""
    rng = random.Random(0)
    unrelated = [Question(text, frozenset()) for text in _lines("unrelated.txt")]
    for kind, found in (load(folder) | {LOGS: list(_logs())}).items():
        for number, history in enumerate(found):
            fold = number % FOLDS
            asked = {
                kind: history.questions,
                QUOTES: list(_quotations(history, rng)),
                UNRELATED: unrelated[fold::FOLDS],
            }
            yield Case(fold, kind, history, asked)
    notes = [line.split(" | ") for line in _lines("notes.txt")]
    for fold in range(FOLDS):
        # Notes on like subjects stand far apart in the file, so that a fold seldom holds two.
        own = notes[fold * len(notes) // FOLDS : (fold + 1) * len(notes) // FOLDS]
        for size in _SIZES * 2:
            shuffled = rng.sample(own, len(own))
            history = _small(shuffled[:size], rng)
            asked = {
                SMALL: history.questions,
                UNRELATED: rng.sample(unrelated[fold::FOLDS], 4),
                UNANSWERED: [Question(rng.choice(note[1:]), frozenset()) for note in shuffled[-2:]],
            }
            yield Case(fold, SMALL, history, asked)


def _lines(name: str) -> list[str]:
    lines = (_DATA / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def _logs() -> Iterator[History]:
    for block in "\n".join(_lines("logs.txt")).removeprefix("= ").split("\n= "):
        name, *lines = block.splitlines()
        conversations: list[Conversation] = []
        evidence = defaultdict(set)
        for number, line in enumerate(lines):
            mark, text = line.split(" ", 1)
            if mark == "-":
                conversations.append(Conversation(text, []))
            elif mark == "?":
                evidence[text].add(conversations[-1].turns[-1].id)
            else:
                at = datetime.fromisoformat(conversations[-1].id).replace(tzinfo=UTC)
                conversations[-1].turns.append(Turn(str(number), mark[:-1], None, text, at))
        yield History(name, conversations, [Question(q, frozenset(e)) for q, e in evidence.items()])


def _small(notes: list[list[str]], rng: random.Random) -> History:
    """Lay notes out as one chat, as a chat with replies, or each by itself."""
    layout = rng.choice(("chat", "replies", "apart"))
    turns, questions = [], []
    for entries, *queries in notes:
        texts = entries.split(" + ")
        questions += [Question(query, frozenset(texts)) for query in queries]
        for text in texts:
            turns.append(Turn(text, "user", None, text, None))
            if layout == "replies":
                turns.append(Turn(f"re: {text}", "assistant", None, rng.choice(_REPLIES), None))
    conversations = [Conversation("chat", turns)]
    if layout == "apart":
        conversations = [Conversation(turn.id, [turn]) for turn in turns]
    return History("small", conversations, rng.sample(questions, min(len(questions), 5)))


def _quotations(history: History, rng: random.Random) -> Iterator[Question]:
    """Ask for a turn by a rare phrase of its own, so that no prior outweighs an exact match."""
    turns = [turn for conversation in history.conversations for turn in conversation.turns]
    words = {turn.id: re.findall(r"\w+", turn.text.lower()) for turn in turns}
    holders = Counter(word for found in words.values() for word in set(found))
    for turn in rng.sample(turns, min(len(turns), 20)):
        found = words[turn.id]
        rare = [at for at, word in enumerate(found) if holders[word] == 1 and len(word) > 4]
        if rare:
            start = max(0, rng.choice(rare) - rng.randrange(2))
            frames = _FRAMES + _REPLY_FRAMES * 2 * (turn.role == "assistant")
            phrase = " ".join(found[start : start + rng.randint(2, 4)])
            yield Question(rng.choice(frames).format(phrase), frozenset([turn.id]))

"""Weaving stories and small talk into months of dated chats between two people."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from histories import Conversation, History, Question, Turn
from written import Line, Story

_NAMES = "Amara Bruno Celia Dmitri Elif Farid Greta Hugo Imani Jonas Keiko Lars Mirela Noor".split()  # noqa: SIM905
_ROLES = ("user", "assistant")
_OF_AN_EVENT = re.compile(r"(What|Where|Who|Which \w+|How|Why) (did|was) [^<]*\?")
_OVERLAPS = (0, 2, 2, 2, 4)
_DATED = 0.25
"""The share of questions about an event that also say when it was."""
_AS_MYSELF = {"@'s": "my", "does @": "do I", "has @": "have I", "is @": "am I", "@": "I"}
_MYSELF = re.compile("|".join(_AS_MYSELF), re.IGNORECASE)


def weave(
    asked: Sequence[Story],
    others: Sequence[Story],
    small_talk: Sequence[list[Line]],
    rng: random.Random,
    *,
    named: bool,
) -> History:
    """Only the stories in `asked` give questions.

    Unless the two are `named`, a user tells them to an assistant, and asks in the first person.
    """
    names = rng.sample(_NAMES, 2)
    parts: list[tuple[float, list[Line]]] = []
    for number, story in enumerate([*asked, *others]):
        teller = number % 2 if named else 0
        for time, part in zip(sorted(rng.random() for _ in story), story, strict=True):
            lines = [_cast(line, teller, names if named else None) for line in part]
            keep = number < len(asked)
            parts.append((time, [each if keep else each._replace(questions=[]) for each in lines]))
    for chat in small_talk:
        start = rng.randrange(0, len(chat) - 8, 2)
        parts.append((rng.random(), chat[start : start + 8]))

    days: list[list[Line]] = [[]]
    for _, part in sorted(parts, key=lambda each: each[0]):
        if len(days[-1]) > rng.randint(4, 20):
            days.append([])
        days[-1] = _joined(days[-1], part, rng.choice(_OVERLAPS) if named else 0)

    at = datetime(2021, 1, 1, 18, tzinfo=UTC) + timedelta(days=rng.randrange(1400))
    conversations: list[Conversation] = []
    evidence: dict[str, list[Turn]] = defaultdict(list)
    for day in days:
        at += timedelta(days=rng.randint(3, 25))
        conversations.append(Conversation(str(at), turns := []))
        for place, (who, text, questions) in enumerate(day):
            role, speaker = ("user", names[who]) if named else (_ROLES[who], None)
            turns.append(Turn(f"{at}:{place}", role, speaker, text, at))
            for question in questions:
                evidence[question].append(turns[-1])
    return History("friends", conversations, [_dated(*each, rng) for each in evidence.items()])


def _cast(line: Line, teller: int, names: list[str] | None) -> Line:
    """Put in the speakers' names or, if they have none, ask in the first person."""
    if names:
        both = str.maketrans({"@": names[teller], "%": names[1 - teller]})
        questions = [each.translate(both) for each in line.questions]
        return Line(line.who ^ teller, line.text.translate(both), questions)
    own = (each for each in line.questions if "%" not in each)
    questions = [_MYSELF.sub(lambda match: _AS_MYSELF[match[0].lower()], each) for each in own]
    return Line(line.who, re.sub(",? ?[@%]", "", line.text), questions)


def _joined(first: list[Line], second: list[Line], overlap: int) -> list[Line]:
    """Begin a subject before the last one has ended, so that some turns speak of both."""
    overlap = min(overlap, len(first), len(second))
    if overlap and first[-overlap].who != second[0].who:
        overlap -= 1
    kept = len(first) - overlap
    both = [
        Line(a.who, f"{a.text} {b.text}", a.questions + b.questions)
        for a, b in zip(first[kept:], second, strict=False)
    ]
    alternate = all(a.who == b.who for a, b in zip(first[kept:], second, strict=False))
    return first[:kept] + both + second[overlap:] if alternate else first + second


def _dated(text: str, evidence: list[Turn], rng: random.Random) -> Question:
    at = evidence[0].at
    assert at is not None
    if len(evidence) == 1 and _OF_AN_EVENT.fullmatch(text) and rng.random() < _DATED:
        text = text[:-1] + rng.choice((" in <month>?", " on <day>?"))
        at -= timedelta(days=rng.choice((0, 0, 0, 1, 2, 5)))  # news is often told days later
    day = rng.choice((f"{at.day} {at:%B %Y}", f"{at:%B} {at.day}, {at:%Y}"))
    month = rng.choice((f"{at:%B %Y}", f"{at:%B}"))
    text = text.replace("<day>", day).replace("<month>", month)
    return Question(text, frozenset(turn.id for turn in evidence))

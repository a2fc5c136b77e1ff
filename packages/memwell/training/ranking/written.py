"""Reading the model-written files in data/. Each file's opening comment gives its format."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from histories import Conversation, History, Question, Turn

_DATA = Path(__file__).with_name("data")


class Line(NamedTuple):
    """A turn between two people, and the questions that it answers. `who` is 0 or 1."""

    who: int
    text: str
    questions: list[str]


Story = list[list[Line]]
"""What is said on each of the days when one subject comes up."""


def lines(pattern: str) -> list[str]:
    texts = (path.read_text(encoding="utf-8") for path in sorted(_DATA.glob(pattern)))
    return [line for text in texts for line in text.splitlines() if not line.startswith("#")]


def rows(pattern: str) -> list[list[str]]:
    return [line.split(" | ") for line in lines(pattern)]


def blocks(pattern: str) -> Iterator[tuple[str, list[str]]]:
    for block in "\n".join(lines(pattern)).removeprefix("= ").split("\n= "):
        name, *rest = block.splitlines()
        yield name, rest


def stories() -> Iterator[Story]:
    musings = dict(blocks("musings.txt"))
    for name, block in blocks("stories-*.txt"):
        story: Story = []
        numbered: dict[str, str] = {}
        for line in block + musings[name]:
            mark, _, text = line.partition(" ")
            if mark == "-":
                story.append([])
            elif mark.startswith("?"):
                story[-1][-1].questions.append(
                    text if mark == "?" else numbered.setdefault(mark, text)
                )
            else:
                story[-1].append(Line(("a:", "b:").index(mark), text, []))
        yield story


def logs() -> Iterator[History]:
    for name, block in blocks("logs.txt"):
        conversations: list[Conversation] = []
        evidence = defaultdict(set)
        for number, line in enumerate(block):
            mark, text = line.split(" ", 1)
            if mark == "-":
                conversations.append(Conversation(text, []))
            elif mark == "?":
                evidence[text].add(conversations[-1].turns[-1].id)
            else:
                at = datetime.fromisoformat(conversations[-1].id).replace(tzinfo=UTC)
                conversations[-1].turns.append(Turn(str(number), mark[:-1], None, text, at))
        yield History(name, conversations, [Question(q, frozenset(e)) for q, e in evidence.items()])

"""Labelled turns: public text with the labels in `labels/`, and the written files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from zlib import crc32

import corpora

from memwell.models.reading import Reader, Reading

HERE = Path(__file__).parent

Part = Literal["fit", "tune", "test"]

_MARKED = re.compile(r"\[\[([a-z]+[~^?]*)\|(.*?)\]\]", re.DOTALL)
# `sentences/` says only roughly what a sentence is, so each of its labels allows several.
_ROUGH = {
    "identity": "name language home work household health diet pet like self",
    "people": "household pet people",
    "work": "work project convention self",
    "preference": "like diet health rule self",
    "instruction": "rule guard convention language name",
    "roleplay": "none pretend",
}


class Label(NamedTuple):
    """`name` may list several labels, of which any is right. `marks` holds `~`, `^` or `?`."""

    start: int
    end: int
    name: str
    marks: str = ""


class Example(NamedTuple):
    source: str
    conversation: str
    who: str
    text: str
    labels: tuple[Label, ...] = ()
    earlier: str = ""
    """The turn before."""
    exact: bool = True
    """Whether the labels say where each fact starts and ends."""

    @property
    def part(self) -> Part:
        """A fifth is set aside for testing, by conversation, and a tenth to choose thresholds."""
        # The translations of one XPersona chat share its number, and so its part.
        family = self.source.partition("-")[0]
        return part_of(f"{family}/{self.conversation}")


def part_of(key: str) -> Part:
    tenth = crc32(key.encode()) % 10
    return "test" if tenth < 2 else "tune" if tenth == 2 else "fit"


def reading_of(reader: Reader, text: str, english_share: float) -> Reading:
    """MiniLM reads a share of the other languages, as it does while their model is missing."""
    stands_in = crc32(text.encode()) % 100 < 100 * english_share
    return Reading(reader.english, text) if stands_in else reader.reading(text)


def table(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text("utf-8").split("\n") if line]


def public(folder: Path) -> Iterator[Example]:
    for path in sorted(HERE.glob("labels/*.tsv")):
        chats = corpora.load(folder, path.stem)
        for id, *cells in table(path):
            marked = [cell.split(":") for cell in cells]
            for place, (who, text) in enumerate(chats[id]):
                if who != "A":
                    own = (
                        _label(int(a), int(b), name) for p, a, b, name in marked if int(p) == place
                    )
                    earlier = chats[id][place - 1].text if place else ""
                    yield Example(path.stem, id, who, text, tuple(own), earlier)


def written(folder: str = "chats") -> Iterator[Example]:
    """Leave out what is said in a role: it reads like fact, and only the turns before tell."""
    for path in sorted(HERE.glob(f"{folder}/*.txt")):
        source = "written-" + path.stem.partition("-")[0]
        for number, chat in enumerate(re.split(r"(?m)^==\s*$", path.read_text("utf-8"))):
            earlier, in_role = "", False
            for line in filter(str.strip, chat.split("\n")):
                text, labels = _unmarked(line[3:].replace("\\n", "\n"))
                names = {label.name for label in labels}
                if line[0] != "A" and (not in_role or names):
                    yield Example(source, f"{path.stem}/{number}", line[0], text, labels, earlier)
                in_role = (in_role or "pretend" in names) and "real" not in names
                earlier = text


def single_sentences() -> Iterator[Example]:
    for path in sorted(HERE.glob("sentences/*.tsv")):
        for rough, language, text in table(path):
            labels = (Label(0, len(text), _ROUGH[rough]),) if rough in _ROUGH else ()
            yield Example(f"sentences-{language}", text, "U", text, labels, exact=False)


def _label(start: int, end: int, written: str) -> Label:
    name = written.rstrip("~^?")
    return Label(start, end, name, written[len(name) :])


def _unmarked(line: str) -> tuple[str, tuple[Label, ...]]:
    text, labels, done = "", [], 0
    for match in _MARKED.finditer(line):
        text += line[done : match.start()]
        labels.append(_label(len(text), len(text) + len(match[2]), match[1]))
        text, done = text + match[2], match.end()
    return text + line[done:], tuple(labels)

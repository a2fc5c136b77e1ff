"""The lines that a block may hold: one for each recalled turn, with the lines that it needs."""

import re
from dataclasses import dataclass, field
from datetime import date

from integrations_common.contract.types import Fact, Hit, Recollection
from integrations_common.prompt.askings import tells_nothing
from integrations_common.prompt.notes import Note, note_of, notes_of
from integrations_common.prompt.words import words

_PERSONA_UPDATE = 0.5
"""The value of later news about a line of the persona. The best hit has the value 1."""
_LONG_UPDATE, _SHORT_UPDATE_CHARACTERS = 0.05, 160
"""A longer turn is mostly about something else, so it gives way to what the query recalled."""
_LEAST_VALUE = 0.001
_COMPARED_CHARACTERS = 200
# What a timer or a channel puts around a message: "[heartbeat 41]", or a time with its date.
_STAMP = re.compile(r"^\s*\[[^\]\n]{0,60}\d[^\]\n]{0,60}\]|\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z]*")
_FILLER = frozenset(
    {"a", "an", "the", "really", "just", "very", "please", "so", "ok", "okay", "well", "btw"}
    | {"also", "still", "again", "actually", "hi", "hey", "oh", "m", "am", "s", "is"}
)

Key = tuple[str, ...]


@dataclass(eq=False, slots=True)
class Line:
    """What one turn or fact may put into the block."""

    note: Note
    conversation_id: str | None = None
    place: int | None = None
    value: float = 0.0
    """Its score as a share of the best hit's. At 0 it is shown only if another line needs it."""
    updates: list["Line"] = field(default_factory=list)
    questions: list["Line"] = field(default_factory=list)
    after: list["Line"] | None = None
    """For a sequel, the lines of which one must be shown first."""
    about: str = ""
    """The text of the line that brought it in. Its excerpt is chosen for those words too."""
    days: set[date] = field(default_factory=set)
    """The days on which it was said, if it stands for several near-copies."""


def key_of(who: str, text: str) -> Key:
    """Return what near-copies share: they differ only in case, punctuation, filler or a stamp."""
    if "]" in text[:100] or ":" in text[:100]:
        text = _STAMP.sub("", text[:100]) + text[100:]
    said, rest = words(text[:_COMPARED_CHARACTERS]), text[_COMPARED_CHARACTERS:]
    return who, rest, *([word for word in said if word not in _FILLER] or [text])


def lines_of(found: Recollection, persona: list[Fact], query: str) -> list[Line]:
    """Return the lines, without earlier askings of the query or replies that did not know."""
    lines = _Lines(query, {link.to for link in found.links if link.kind == "question"})
    hits = [hit for hit in found.hits if not tells_nothing(hit, query)]
    best = max((hit.score for hit in hits), default=0) or 1
    for rank, hit in enumerate(hits):
        for line in lines.add(hit):
            line.value = max(line.value, hit.score / best, _LEAST_VALUE / (rank + 1))
    standing = {fact.id: fact for fact in persona}
    for link in found.links:
        anchors = lines.by_id.get(link.to, [])
        fact = standing.get(link.to) if link.kind == "update" else None
        for line in lines.add(link.hit) if anchors or fact else ():
            line.about = line.about or (fact.text if fact else anchors[-1].note.text)
            if link.kind == "sequel":
                line.after = None if line.value and line.after is None else anchors
                line.value = max(line.value, link.hit.score / best)
                continue
            if value := _worth_to_persona(link.hit) if fact else link.hit.score / best:
                line.value, line.after = max(line.value, value), None
            for anchor in anchors:
                if anchor is not line:
                    (anchor.updates if link.kind == "update" else anchor.questions).append(line)
    return list(lines.by_key.values())


def _worth_to_persona(update: Hit) -> float:
    return _PERSONA_UPDATE if len(update.text) <= _SHORT_UPDATE_CHARACTERS else _LONG_UPDATE


class _Lines:
    def __init__(self, query: str, answers: set[str]) -> None:
        self._query = query
        self._answers = answers
        self._added: set[tuple[str, str | None, str | None]] = set()
        self.by_id: dict[str, list[Line]] = {}
        self.by_key: dict[Key, Line] = {}

    def add(self, hit: Hit) -> list[Line]:
        """Return a hit's lines: its own words, and any facts that replaced some of them."""
        # Two statements of one fact share its id, and the later one must date the line.
        if (statement := (hit.id, hit.conversation_id, hit.turn_id)) not in self._added:
            self._added.add(statement)
            successors = {note_of(old.now): old.now for old in hit.outdated if old.now}
            self.by_id[hit.id] = [
                self._merged(Line(note, successors[note].conversation_id), "")
                if note in successors
                else self._merged(Line(note, hit.conversation_id, hit.place), hit.id)
                for note in notes_of(hit, self._query)
            ]
        return self.by_id[hit.id]

    def _merged(self, new: Line, id: str) -> Line:
        """Let the latest of some near-copies stand for them all."""
        key, at = key_of(new.note.who, new.note.text), new.note.at
        if id in self._answers and len(key) < 6:  # "Yes" to one question is no copy of another
            key += (id,)
        line = self.by_key.setdefault(key, new)
        if at:
            line.days.add(at.date())
            if line.note.at is None or (at, new.place or 0) > (line.note.at, line.place or 0):
                line.note, line.conversation_id = new.note, new.conversation_id
                line.place = new.place
        return line

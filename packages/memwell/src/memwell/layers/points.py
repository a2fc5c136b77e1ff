"""The points of a conversation, from which a compaction is chosen.

A point is one sentence. It has a worth, and a list of the other sentences that a reader needs in
order to understand it. For example, "Yes, Friday" needs the question before it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from integrations_common.prompt import block
from integrations_common.prompt.excerpts import window
from integrations_common.prompt.follow_ups import is_vague
from integrations_common.prompt.notes import label
from integrations_common.prompt.sentences import Sentences
from integrations_common.prompt.words import subject_words
from memwell.store.entries import Stored
from memwell.text.sentences import sentences
from memwell.text.words import content_words

POINT_CHARACTERS = 280

_READ_CHARACTERS = 6000
_POINTS_A_TURN = 4
_FURTHER_POINT = 0.5
"""A turn's second point keeps this share of its worth, the third this share again, and so on.

One long turn therefore cannot crowd out the other turns.
"""
_WEIGHT = {"user": 1.3, "assistant": 0.7, "tool": 0.4, "system": 0.0}
_GOAL, _ANSWER, _DECISION, _OPENING = 1.0, 2.5, 1.2, 0.3
_SHORT_ANSWER = 6  # words with a subject
_SPECIFIC = re.compile(r"\d+|(?<=[a-z,] )[A-Z]\w+|\w[_/-]\w")
_DECIDES = re.compile(
    r"\b(?:let['’]?s|go with|decided|instead|actually|make (?:it|that)|change|agreed|settled|must"
    r"|deadline|budget|don['’]?t|no more|worked|fixed)\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\b(?:anything else|let me know|hope (?:this|that)|feel free|as an ai|happy to|i apologi[sz]e"
    r"|glad (?:to|i|you)|help you (?:with )?today|here (?:is|are|['’]s)|here['’]s)\b",
    re.IGNORECASE,
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_CHOICE = re.compile(rf"\b(?:({'|'.join(_ORDINALS)})\b|(?:option|number|no\.) ?(\d)\b)|^#?(\d)\W*$")


@dataclass(slots=True, eq=False)
class Point:
    """The characters `start:end` of the turn at `place`. `text` is escaped."""

    place: int
    start: int
    end: int
    text: str
    who: str
    at: int | None
    worth: float = 0.0
    needs: list["Point"] = field(default_factory=list)
    reply: str | None = None
    """The sentence unescaped, if it is not the user's: a reply may repeat an outdated fact."""


def shortened(text: str) -> str:
    return block.escape(window(text.replace("**", ""), "", POINT_CHARACTERS))


class Reader:
    """Reads a conversation's turns in order, and remembers what was already said."""

    def __init__(self) -> None:
        self.stems: set[str] = set()
        self._turns = 0
        self._last: Stored | None = None
        self._request: Point | None = None

    def points_of(self, entry: Stored) -> list[Point]:
        """Return the next turn's best few points: those with the most new words and details."""
        points = sorted(self._valued(entry), key=lambda each: -each.worth)[:_POINTS_A_TURN]
        for rank, point in enumerate(points):
            point.worth *= _FURTHER_POINT**rank
        if entry.role == "user":
            self._request = points[0] if points else None
        if entry.role in ("user", "assistant"):
            self._last = entry._replace(text=entry.text[-_READ_CHARACTERS:])
        self._turns += 1
        return points

    def _valued(self, entry: Stored) -> Iterator[Point]:
        text, is_users = entry.text[:_READ_CHARACTERS], entry.role == "user"
        said = Sentences(text) if is_users else None
        spans = said.spans if said else sentences(text) or [(0, len(text))]
        question = self._question_for(entry)
        for place, span in enumerate(spans if _WEIGHT[entry.role] else ()):
            sentence = text[slice(*span)].strip()[:POINT_CHARACTERS]
            stems = {stem for _, stem in content_words(sentence)}
            new, specifics = len(stems - self.stems), min(len(_SPECIFIC.findall(sentence)), 3)
            self.stems |= stems
            is_filler = not subject_words(sentence) or bool(_COURTESY.search(sentence))
            is_heading = not is_users and sentence.endswith((":", ":**"))
            decides = is_users and not is_filler and bool(_DECIDES.search(sentence))
            answers = bool(question) and place == 0
            tells = (specifics or ((new or is_users) and not is_filler)) and not is_heading
            if not (answers or decides or tells):
                continue
            point = _point(entry, text, span)
            worth = min(new, 6) / 6 + 0.3 * specifics + _OPENING * (place == 0)
            worth -= 0.3 * sentence.endswith("!" if is_users else ("!", "?"))
            point.worth = worth * _WEIGHT[entry.role] + _GOAL * (is_users and self._turns < 2)
            point.worth += _ANSWER * answers + _DECISION * decides
            if said:
                others = said.with_needed(place) - {place}
                point.needs = [*question, *(_point(entry, text, spans[other]) for other in others)]
            else:
                point.needs = question or ([self._request] if self._request else [])
            yield point

    def _question_for(self, entry: Stored) -> list[Point]:
        """Return the question that a short turn answers, and any option that the turn picks."""
        last = self._last
        if not last or (last.role, last.speaker) == (entry.role, entry.speaker):
            return []
        if len(entry.text) > 120 or "?" in entry.text or entry.role not in ("user", "assistant"):
            return []
        if len(content_words(entry.text)) > _SHORT_ANSWER:
            return []
        said = Sentences(last.text)
        asked = [
            span
            for span, sentence in zip(said.spans[-3:], said.each[-3:], strict=True)
            if sentence.endswith(("?", "？")) and not _COURTESY.search(sentence)
        ]
        if asked and len(said.each) > 1 and is_vague(last.text[slice(*asked[-1])].strip()):
            # "Shall I book it?" needs the sentence that says what "it" is.
            asked = said.spans[max(said.spans.index(asked[-1]) - 1, 0) :][:2]
        if entry.role == "user" and (choice := _CHOICE.search(entry.text.lower())):
            number = _ORDINALS.index(choice[1]) + 1 if choice[1] else choice[2] or choice[3]
            if item := re.search(rf"(?:^|\s)\W{{0,4}}(?:Option )?{number}[.):] [^\n]+", last.text):
                asked.append(item.span())
        return [_point(last, last.text, span) for span in asked]


def _point(entry: Stored, text: str, span: tuple[int, int]) -> Point:
    sentence, who = text[slice(*span)].strip(), label(entry.role, entry.speaker, entry.relayed)
    reply = None if entry.role == "user" else sentence[:POINT_CHARACTERS]
    return Point(entry.place, *span, shortened(sentence), block.escape(who), entry.at, reply=reply)

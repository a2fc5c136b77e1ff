"""What a user's turn states that lasts, and what it asks of memory."""

import re
from typing import NamedTuple

from memwell.facts.extract.tagging import Stretch, prose, stretches
from memwell.facts.kinds import ACTS, KINDS, LABELS, PERSONA, Act, Kind
from memwell.models.reading import Reading
from memwell.text.words import word_spans

# Each decision needs the chance that its mistake deserves. See docs/facts.md.
LASTING = 0.5
DOUBTFUL = 0.25
"""Enough for a fact where the turn is not kept, so that a missed fact would be lost."""
_ACTS_NEED = {"secret": 0.5, "undo": 0.65, "forget": 0.4, "pretend": 0.6, "real": 0.25}
"""The pair model checks each `forget` again. In doubt a role play ends."""
_ROLE_FOR_ASSISTANT = re.compile(r"(?i)(?:act as|you are|you're|be an?)\b(?!.*\b(?:i|my|we)\b)")
_SHARE_NEEDED = dict.fromkeys(PERSONA, 0.83) | {"health": 0.6}
"""A missed home costs more than a missed taste, and a missed allergy most."""
_FOR_GOOD = re.compile(r"(?i)(?:please )?(?:always|never(?! mind)|from now on)\b")
_ODDS_FOR_GOOD = 5
"""Most orders in the fitting chats are for one task, so one that says it stands is underrated."""
_MOST = 300

_ENDS_IN_PRONOUN = re.compile(r"(?i)^[^,]{0,40}\b(?:those|these|them|that|it|there)(?: too)?\W*$")
_OF_ANOTHER = re.compile(r"(?i)\b(?:s?he'?s?|his|her|they)\b")
_OF_ONESELF = re.compile(r"(?i)\b(?:i|im|ive|my|me|we|our|you)\b")
_KINDS = slice(1, 1 + len(KINDS))
_ACTS = slice(1 + len(KINDS), None)
_PERSONA = [LABELS.index(kind) for kind in PERSONA]


class Statement(NamedTuple):
    """`text[start:end]` of a turn, in the user's own words."""

    start: int
    end: int
    kind: Kind
    lasting: float
    """The chance that it is a fact."""
    standing: float
    """The chance that it belongs in every prompt."""
    leans: bool
    """It cannot be understood without the words before it."""
    passing: bool


class Request(NamedTuple):
    """`text[start:end]` of a turn asks to take something back."""

    start: int
    end: int
    act: Act


class Findings(NamedTuple):
    statements: list[Statement]
    requests: list[Request]
    in_role: bool
    """Whether a role play is under way at the end of the turn."""


def extract(
    reading: Reading, earlier: str = "", in_role: bool = False, needed: float = LASTING
) -> Findings:
    """Read one user turn. `earlier` is the turn before, and `in_role` how the last one ended."""
    return findings(reading.text, tag(reading, earlier), in_role, needed)


def tag(reading: Reading, earlier: str) -> list[Stretch]:
    """Do the costly part of `extract`, which needs nothing that came of earlier turns."""
    return list(stretches(reading, prose(reading.text), earlier))


def findings(text: str, tagged: list[Stretch], in_role: bool, needed: float = LASTING) -> Findings:
    statements: list[Statement] = []
    requests = []
    for stretch in tagged:
        acts = stretch.chances[_ACTS]
        act = ACTS[acts.argmax()]
        if act == "pretend" and _ROLE_FOR_ASSISTANT.match(text[stretch.start : stretch.end]):
            continue  # the user stays who they are
        if acts.sum() > _ACTS_NEED[act]:
            in_role = act == "pretend" or (in_role and act != "real")
            if not in_role and act != "real":
                requests.append(Request(stretch.start, stretch.end, act))
        elif not in_role:
            statement = _statement(text, stretch)
            if statement.lasting > needed * _SHARE_NEEDED.get(statement.kind, 1):
                _add(text, statements, statement)
    likeliest = sorted(statements, key=lambda statement: -statement.lasting)[:_MOST]
    return Findings(sorted(likeliest), requests, in_role)


def _add(text: str, statements: list[Statement], new: Statement) -> None:
    """One word, as in "No emojis. Ever.", goes with the statement before it, or else leans."""
    if len(word_spans(text, new.start, new.end - 1)) > 1:
        statements.append(new)
    elif statements and _goes_on(text, statements[-1], new):
        statements[-1] = statements[-1]._replace(end=new.end)
    else:
        statements.append(new._replace(leans=True))


def _goes_on(text: str, last: Statement, new: Statement) -> bool:
    return last.kind == new.kind and not text[last.end : new.start].strip(" ")


def describe(reading: Reading) -> Statement:
    """Return a whole text as a fact, whatever it says, under the kind of its surest part."""
    text = reading.text
    read = prose(text) or [words for words in [word_spans(text, 0, 1000)] if words]
    parts = [_statement(reading.text, stretch) for stretch in stretches(reading, read)]
    best = max(parts, key=lambda part: (part.standing, part.lasting), default=None)
    if best is None:
        return Statement(0, len(text), "self", 1.0, 0.0, False, False)
    # It is known to be a fact, so only its kind is in doubt.
    standing = best.standing / max(best.lasting, DOUBTFUL)
    return Statement(0, len(text), best.kind, 1.0, standing, False, best.passing)


def _statement(text: str, stretch: Stretch) -> Statement:
    said, chances = text[stretch.start : stretch.end], stretch.chances.copy()
    if _FOR_GOOD.match(said):
        chances[0] /= _ODDS_FOR_GOOD
        chances /= chances.sum()
    kinds, passing, standing = (
        chances[_KINDS],
        stretch.passing > 0.5,
        float(chances[_PERSONA].sum()),
    )
    # "got a flat with his girlfriend" goes on about someone who was named before it.
    is_of_another = bool(
        stretch.start and _OF_ANOTHER.search(said) and not _OF_ONESELF.search(said)
    )
    leans = stretch.leaning > 0.5 or is_of_another or bool(_ENDS_IN_PRONOUN.search(said))
    found = (stretch.start, stretch.end, KINDS[kinds.argmax()], float(kinds.sum()))
    return Statement(*found, 0.0 if is_of_another or passing else standing, leans, passing)

"""What a user's turn states that lasts, and what it asks of memory."""

import re
from typing import NamedTuple

from memwell.facts.extract.tagging import Stretch, prose, stretches
from memwell.facts.kinds import ACTS, KINDS, LABELS, PERSONA, Act, Kind
from memwell.models.reading import Reading
from memwell.text.words import word_spans

# Each decision needs the chance that its mistake deserves. See docs/facts.md.
LASTING = 0.6
DOUBTFUL = 0.25
"""Enough for a fact where the turn is not kept, so that a missed fact would be lost."""
_ACTS_NEED = {"secret": 0.5, "undo": 0.65, "forget": 0.4, "pretend": 0.6, "real": 0.25}
"""The pair model checks each `forget` again. In doubt a role play ends."""
_ROLE_FOR_ASSISTANT = re.compile(r"(?i)(?:act as|you are|you're|be an?)\b(?!.*\b(?:i|my|we)\b)")
_SHARE_NEEDED = dict.fromkeys(PERSONA, 0.83) | {"health": 0.6}
"""A missed home costs more than a missed taste, and a missed allergy most."""
_FOR_GOOD = re.compile(r"(?i)(?:please )?(?:always|never(?! mind)|from now on)\b")
_RULE_FOR_GOOD = 0.75
"""The least chance of a rule that the user opens by saying that it stands."""
_MOST = 300

_ENDS_IN_PRONOUN = re.compile(r"(?i)^[^,]{0,40}\b(?:those|these|them|that|it|there)(?: too)?\W*$")
_OF_ANOTHER = re.compile(r"(?i)^and\b|\b(?:s?he'?s?|his|her|they)\b")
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
    statements, requests = [], []
    for stretch in stretches(reading, prose(reading.text), earlier):
        acts = stretch.chances[_ACTS]
        act = ACTS[acts.argmax()]
        if act == "pretend" and _ROLE_FOR_ASSISTANT.match(
            reading.text[stretch.start : stretch.end]
        ):
            continue  # the user stays who they are
        if acts.sum() > _ACTS_NEED[act]:
            in_role = act == "pretend" or (in_role and act != "real")
            if not in_role and act != "real":
                requests.append(Request(stretch.start, stretch.end, act))
        elif not in_role:
            statement = _statement(reading.text, stretch)
            if statement.lasting > needed * _SHARE_NEEDED.get(statement.kind, 1):
                statements.append(statement)
    likeliest = sorted(statements, key=lambda statement: -statement.lasting)[:_MOST]
    return Findings(sorted(likeliest), requests, in_role)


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


def read_alone(statement: Statement, alone: Reading) -> Statement:
    """Take the kind from the statement by itself. Its turn only tells whether it is a fact."""
    # "got a flat with his girlfriend" goes on about someone who was named before it.
    if _OF_ANOTHER.search(alone.text) and not _OF_ONESELF.search(alone.text):
        return statement._replace(leans=True, standing=0.0)
    if statement.leans or statement.passing:
        return statement
    again = describe(alone)
    standing = max(statement.lasting * min(again.standing, 1), _least(again.kind, alone.text))
    return statement._replace(kind=again.kind, standing=standing)


def _least(kind: Kind, text: str) -> float:
    return _RULE_FOR_GOOD if kind in ("rule", "guard", "language") and _FOR_GOOD.match(text) else 0


def _statement(text: str, stretch: Stretch) -> Statement:
    kinds, passing = stretch.chances[_KINDS], stretch.passing > 0.5
    kind, said = KINDS[kinds.argmax()], text[stretch.start : stretch.end]
    least = _least(kind, said) if kinds.sum() > DOUBTFUL else 0
    standing = 0.0 if passing else max(float(stretch.chances[_PERSONA].sum()), least)
    leans = stretch.leaning > 0.5 or bool(_ENDS_IN_PRONOUN.search(said))
    where = (stretch.start, stretch.end)
    return Statement(*where, kind, max(float(kinds.sum()), least), standing, leans, passing)

"""One entry's mentions: its statements, found in the light of the conversation so far."""

from collections.abc import Sequence
from typing import NamedTuple

from memwell.facts.extract.statements import Request, Statement, describe, findings
from memwell.facts.extract.tagging import Stretch
from memwell.facts.kinds import CATEGORIES
from memwell.facts.relate.judging import Judge
from memwell.facts.relate.similar import traits_of
from memwell.models.reading import Reading
from memwell.store import mentions
from memwell.store.entries import Stored
from memwell.store.mentions import DEMOTED, HOLDS, MARK, StoredMention

_SITTING = 3 * 3600 * 10**6
"""After a pause this long, in microseconds, a role play is over."""


class Before(NamedTuple):
    """What came before a turn in its conversation."""

    text: str = ""
    """The turn just before, whoever's it was."""
    own: Stored | None = None
    """The same speaker's last turn."""
    spans: Sequence[StoredMention] = ()
    """All the mentions of that turn."""

    def left_open(self, act: str, at: int) -> bool:
        """Say whether that turn announced a role play or a secret which this one goes on with."""
        is_recent = self.own is not None and at - self.own.at < _SITTING
        return is_recent and any(span.status == MARK and span.kind == act for span in self.spans)


class Distilled(NamedTuple):
    spans: list[StoredMention]
    """All of the entry's mentions."""
    requests: list[Request]


def distil(
    reading: Reading,
    tagged: list[Stretch],
    entry: Stored,
    known: list[StoredMention],
    before: Before,
    judge: Judge,
) -> Distilled:
    """`known` are the mentions that the entry already has. A decreed entry needs no `tagged`."""
    if is_decreed(entry, known):
        spans = [
            _judged(s, describe(Reading(reading.model, s.text)))
            if s.kind is None and s.status == HOLDS
            else s
            for s in known
        ]
        # In facts-only mode, a request to take something back waits as a mark of its own.
        waiting = [s for s in known if s.status == MARK and s.kind in ("undo", "forget")]
        requests = [
            Request(s.start, s.finish, "undo" if s.kind == "undo" else "forget") for s in waiting
        ]
    else:
        found = findings(entry.text, tagged, before.left_open("pretend", entry.at))
        spans, requests = _merged(entry, known, found.statements), found.requests
        if before.left_open("secret", entry.at):
            requests = [Request(0, 0, "secret"), *requests]
        after = max((span.finish for span in spans), default=0)
        if found.in_role and after < len(entry.text):
            spans.append(mark(entry, after, len(entry.text), "pretend"))
    for place, span in enumerate(spans):
        if span.status == HOLDS and not span.traits:
            spans[place] = span._replace(traits=traits_of(judge.read(span.text, reading).vector))
    return Distilled(spans, requests)


def mark(entry: Stored, start: int, end: int, act: str) -> StoredMention:
    return mentions.span_of(entry, start, end)._replace(status=MARK, kind=act)


def is_decreed(entry: Stored, known: list[StoredMention]) -> bool:
    """Say whether the entry's facts are given, so that the classifier has no say in them.

    Format version 1 stored no kinds, and its guesses are judged again.
    """
    is_finding = bool(entry.relayed) and [span.text for span in known] == [entry.text]
    is_judged = any(span.kind is not None or span.status != HOLDS for span in known)
    return entry.kind != "turn" or entry.role != "user" or is_finding or is_judged


def _merged(
    entry: Stored, known: list[StoredMention], found: list[Statement]
) -> list[StoredMention]:
    """Keep the id and the words of each mention that is there, and demote those not found again."""
    spans = []
    for span in known:
        again = [s for s in found if s.start < span.finish and span.start < s.end]
        best = max(again, key=lambda statement: statement.standing, default=None)
        spans.append(
            _judged(span, best)
            if best
            else span._replace(status=DEMOTED, kind="self", ended_at=None, ended_by=None)
        )
    for statement in found:
        if not any(statement.start < span.finish and span.start < statement.end for span in known):
            spans.append(
                _judged(mentions.span_of(entry, statement.start, statement.end), statement)
            )
    return sorted(spans, key=lambda span: span.start)


def _judged(span: StoredMention, statement: Statement) -> StoredMention:
    """An ending that came with no kind is format version 1's, and is decided again too."""
    return span._replace(
        kind=statement.kind,
        category=CATEGORIES[statement.kind],
        standing=round(100 * statement.standing),
        leans=int(statement.leans),
        passing=int(statement.passing),
        ended_at=None,
        ended_by=None,
    )

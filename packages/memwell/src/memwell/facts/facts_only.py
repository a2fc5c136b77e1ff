"""What is stored of a turn when only its facts may be kept."""

from collections.abc import Iterable, Iterator

from integrations_common.contract.types import Mention, Turn
from memwell.facts.extract.statements import DOUBTFUL, extract
from memwell.facts.kinds import CATEGORIES
from memwell.models.reading import Reader

Kept = tuple[str, tuple[Mention, ...] | None]
"""The text that is stored for a turn, and its facts if they are already known."""


def facts_in(reader: Reader, turns: Iterable[Turn]) -> Iterator[Kept]:
    """Yield each turn's lasting statements, one a line. What it takes back is left out."""
    in_role = False
    for turn in turns:
        statements, requests, in_role = extract(reader.reading(turn.text), "", in_role, DOUBTFUL)
        acts = {request.act for request in requests}
        undone = max((request.start for request in requests if request.act == "undo"), default=0)
        kept = [] if "secret" in acts else [s for s in statements if s.start >= undone]
        # A request about earlier turns is stored until the worker has carried it out.
        waiting = [
            r for r in requests if r.act == "forget" or (r.act == "undo" and kept == statements)
        ]
        lines, found, start = [], [], 0
        for each in kept:
            lines.append(turn.text[each.start : each.end])
            # With no turn to give the words that it leans on, a fact stays out of the persona.
            standing = 0 if each.leans else round(100 * each.standing)
            category, end = CATEGORIES[each.kind], start + len(lines[-1])
            found.append(
                Mention(
                    "",
                    start,
                    end,
                    category,
                    kind=each.kind,
                    standing=standing,
                    passing=each.passing,
                )
            )
            start = end + 1
        for request in waiting:
            lines.append(turn.text[request.start : request.end])
            found.append(
                Mention("", start, start + len(lines[-1]), kind=request.act, status="mark")
            )
            start += len(lines[-1]) + 1
        yield "\n".join(lines), tuple(found)

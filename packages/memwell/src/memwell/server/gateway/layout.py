"""TDAM's text layouts, which its clients hand to a model."""

import re
from collections.abc import Sequence

from integrations_common.contract.limits import QUERY_CHARACTERS
from integrations_common.contract.types import Fact, Hit, Recollection
from integrations_common.prompt import block
from integrations_common.prompt.compose import HEADING, compose
from integrations_common.prompt.excerpts import ends, excerpt

_PERSONA_TOKENS, _MEMORY_TOKENS = 500, 1500
_LONGEST_FACT = 8000
_LIKE_A_HEADER = re.compile(r"^(?=---|\*\*\[)", re.MULTILINE)


def type_of(fact: Fact) -> str:
    if fact.source == "agent":
        return "episodic"
    return "instruction" if fact.category == "instruction" else "persona"


def context(found: Recollection, query: str) -> tuple[str, int]:
    """Return TDAM's tagged sections and their number of lines.

    Our own block goes around them, so that they are never learned again if they come back.
    """
    standing = _lines(Recollection(standing=found.standing), query, _PERSONA_TOKENS)
    recalled = _lines(Recollection(hits=found.hits), query, _MEMORY_TOKENS)
    recalled = [line for line in recalled if line not in standing]
    sections = [
        "\n".join([f"<{tag}>", *lines, f"</{tag}>"])
        for tag, lines in (("user-persona", standing), ("relevant-memories", recalled))
        if lines
    ]
    text = "\n".join([block.OPEN, HEADING, "\n\n".join(sections), block.CLOSE])
    return text if sections else "", len(standing) + len(recalled)


def memories(found: Sequence[tuple[Fact, float]], query: str) -> str:
    query = ends(query, QUERY_CHARACTERS)
    items = [
        f"- **[{type_of(fact)}]** (priority: 50) (score: {score:.3f})\n  "
        + "\n  ".join(_credited(fact, excerpt(fact.text, query, _LONGEST_FACT)).splitlines())
        for fact, score in found
    ]
    return _listing(f"Found {len(items)} matching memories:", items) or (
        "No matching memories found."
    )


def messages(hits: Sequence[Hit]) -> str:
    items = [
        f"---\n**[{'user' if hit.source == 'user' else 'assistant'}]** "
        f"Session: {block.escape(hit.conversation_id or '')} [{_time(hit)}] "
        f"(score: {hit.score:.3f})\n\n{_LIKE_A_HEADER.sub(' ', _credited(hit, hit.text))}"
        for hit in hits
    ]
    return _listing(f"Found {len(items)} matching message(s):", items) or (
        "No matching conversation messages found."
    )


def _lines(found: Recollection, query: str, budget: int) -> list[str]:
    return [line for line in compose(found, query, budget).split("\n") if line.startswith("- ")]


def _listing(heading: str, items: list[str]) -> str:
    return "\n\n".join([heading, *items]) + "\n" if items else ""


def _credited(memory: Fact | Hit, text: str) -> str:
    if memory.source == "agent" and memory.speaker:
        return f'Finding of agent "{block.escape(memory.speaker)}": {text}'
    return text


def _time(hit: Hit) -> str:
    return hit.at.isoformat(timespec="milliseconds").replace("+00:00", "Z") if hit.at else ""

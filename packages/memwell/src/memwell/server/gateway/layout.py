"""TDAM's text layouts, which its clients hand to a model."""

import re
from collections.abc import Sequence

from integrations_common.contract.limits import QUERY_CHARACTERS
from integrations_common.contract.types import Fact, Hit, Recollection
from integrations_common.prompt import block
from integrations_common.prompt.compose import HEADING, sections
from integrations_common.prompt.excerpts import BYTES_A_TOKEN, ends, excerpt
from integrations_common.prompt.notes import note_of

_TOKENS = 1500
_LONGEST_FACT = 8000
_LIKE_A_HEADER = re.compile(r"^(?=---|\*\*\[)", re.MULTILINE)


def type_of(fact: Fact) -> str:
    if fact.source != "user":
        return "episodic"
    return "instruction" if fact.category == "instruction" else "persona"


def context(found: Recollection, query: str) -> tuple[str, int]:
    """Return TDAM's tagged sections and their number of lines.

    Our own tags go around the sections, so that `strip_blocks` removes them if a client sends them
    back inside a message.
    """
    standing, recalled = sections(found, query, _TOKENS, _TOKENS * BYTES_A_TOKEN)
    tagged = [
        "\n".join([f"<{tag}>", *lines, f"</{tag}>"])
        for tag, lines in (("user-persona", standing), ("relevant-memories", recalled))
        if lines
    ]
    text = "\n".join([block.OPEN, HEADING, "\n\n".join(tagged), block.CLOSE])
    return text if tagged else "", len(standing) + len(recalled)


def memories(found: Sequence[tuple[Fact, float]], query: str) -> str:
    query = ends(query, QUERY_CHARACTERS)
    items = [
        f"- **[{type_of(fact)}]** (priority: 50) (score: {score:.3f})\n  "
        + "\n  ".join(
            _credited(fact, excerpt(note_of(fact).text, query, _LONGEST_FACT)).splitlines()
        )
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


def _listing(heading: str, items: list[str]) -> str:
    return "\n\n".join([heading, *items]) + "\n" if items else ""


def _credited(memory: Fact | Hit, text: str) -> str:
    if memory.source == "assistant":
        return f"The assistant's note: {text}"
    if memory.source == "agent" and memory.speaker:
        return f'Finding of agent "{block.escape(memory.speaker)}": {text}'
    return text


def _time(hit: Hit) -> str:
    return hit.at.isoformat(timespec="milliseconds").replace("+00:00", "Z") if hit.at else ""

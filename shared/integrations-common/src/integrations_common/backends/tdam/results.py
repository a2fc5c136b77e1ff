"""Reading records out of the text that TDAM's routes answer with."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from integrations_common.backends.tdam import captures
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Fact, Hit, Query, Role, Turn
from integrations_common.prompt import block
from integrations_common.prompt.excerpts import excerpt

# The speaker given to what TDAM's LLM wrote. TDAM does not say whose words a fact came from, so no
# such fact is shown as the user's own.
_AUTHOR = "TDAM"
_PASSAGE_CHARACTERS = 8000

_SCORE = r"(?: \(score: (\d+\.\d+)\))?"
_MESSAGE = re.compile(
    r"\n\n---\n\*\*\[(user|assistant)\]\*\* Session: ([^\n]*?)"
    rf"(?: \[(\d{{4}}-\d\d-\d\dT[\d:.]+Z)\])?{_SCORE}\n\n"
)
_FACT = re.compile(rf"\n\n- \*\*\[\w+\]\*\*[^\n]*?{_SCORE}\n  ")
_PERSONA = re.compile(r"^<user-persona>\n(.*?)^</user-persona>", re.DOTALL | re.MULTILINE)
_USERS_LINE = re.compile(r"- \[(\d{4}-\d\d-\d\d)\] user: (.+)")


def is_listing(text: str) -> bool:
    return bool(_MESSAGE.search(text) or _FACT.search(text))


def hits(messages: str, facts: str, query: Query) -> list[Hit]:
    """Merge the searches of turns and of facts. Drop a fact that only repeats a turn's words."""
    turns = list(_turns(messages))
    said = "\n".join(hit.text for hit in turns)
    unseen = [
        hit
        for hit in turns
        if hit.conversation_id != query.conversation_id or hit.turn_id not in query.exclude
    ]
    distilled = [hit for hit in _facts(facts) if hit.text not in said]
    # Scores have three decimals and often tie. Among ties, turns and facts alternate.
    ranked = sorted([*enumerate(unseen), *enumerate(distilled)], key=lambda p: (-p[1].score, p[0]))
    best: dict[str, Hit] = {}
    for _, hit in ranked:
        best.setdefault(hit.id, hit)
    return [
        replace(hit, text=excerpt(hit.text, query.text, _PASSAGE_CHARACTERS))
        for hit in list(best.values())[: query.limit]
    ]


def latest_report(messages: str, agent: str | None) -> str:
    """Return the text of the agent's newest finding among a search's results, or `""`."""
    own = [hit for hit in _turns(messages) if hit.source == "agent" and hit.speaker == agent]
    return max(own, key=lambda hit: hit.at.timestamp() if hit.at else 0).text if own else ""


def persona(context: str) -> tuple[Fact, ...]:
    """Keep the persona, and neither the guide to TDAM's tools nor the paths on its disk."""
    section = _PERSONA.search(context)
    lines = section[1].splitlines() if section else []
    facts = []
    for line in lines:
        if context.startswith(block.OPEN) and (own := _USERS_LINE.fullmatch(line)):
            at = datetime.fromisoformat(own[1]).replace(tzinfo=UTC)
            facts.append(Fact(seed(line), own[2].replace("&lt;", "<"), at))
        elif not line.startswith("#") and (text := line.strip().lstrip("->* ")):
            facts.append(Fact(seed(line), text, speaker=_AUTHOR, source="agent"))
    return tuple(facts)


def _turns(listing: str) -> Iterator[Hit]:
    for (slot, session_key, at, score), text in _items(_MESSAGE, listing):
        role: Role = "user" if slot == "user" else "assistant"
        shown = Turn(role, text, at=datetime.fromisoformat(at) if at else None)
        conversation_id, turn = captures.turn_of(session_key, shown)
        id = captures.id_of(conversation_id, turn.id or turn.text)
        if conversation_id:
            yield replace(_hit(id, "turn", turn, score), conversation_id=conversation_id)
        else:
            yield _hit(id, "fact", replace(turn, id=None), score)


def _facts(listing: str) -> Iterator[Hit]:
    for (score,), text in _items(_FACT, listing):
        written = Turn("user", text.replace("\n  ", "\n"), speaker=_AUTHOR, relayed=True)
        yield _hit(seed(text), "fact", captures.credited(written), score)


def _items(header: re.Pattern[str], listing: str) -> Iterator[tuple[list[str], str]]:
    parts = header.split(listing)
    for start in range(1, len(parts), header.groups + 1):
        *fields, text = parts[start : start + header.groups + 1]
        yield fields, text.strip()


def _hit(id: str, kind: Literal["turn", "fact"], turn: Turn, score: str | None) -> Hit:
    return Hit(
        id=id,
        kind=kind,
        text=turn.text,
        score=min(float(score or 0), 1.0),
        at=turn.at,
        turn_id=turn.id,
        role=turn.role,
        speaker=turn.speaker,
        source="user" if turn.role == "user" and not turn.relayed else "agent",
    )

"""What the inspector shows of one user."""

import functools
from collections import defaultdict
from dataclasses import dataclass

from integrations_common import Fact, Hit, Memory, Scene
from integrations_common.contract.types import Query
from memwell.server import direct

_FACTS_A_PAGE = 50
_HITS = 10


@dataclass(frozen=True, slots=True)
class Row:
    fact: Fact
    source: str | None
    """The turn that first stated it, if that is kept."""
    replaced: list[Fact]


@dataclass(frozen=True, slots=True)
class Overview:
    persona: tuple[Fact, ...]
    scenes: list[Scene]
    hits: tuple[Hit, ...]
    rows: list[Row]
    facts: int
    conversations: int
    turns: int
    page: int
    pages: int


def overview(memory: Memory, query: str, page: int) -> Overview:
    """Gather one page, with the newest facts first."""
    facts = memory.facts(include_superseded=True)[::-1]
    known = {fact.id for fact in facts}
    before: defaultdict[str | None, list[Fact]] = defaultdict(list)
    for fact in facts:
        # One whose successor was forgotten has a row of its own, or it could not be seen.
        before[fact.superseded_by if fact.superseded_by in known else None].append(fact)
    pages = max(1, -(-len(before[None]) // _FACTS_A_PAGE))
    page = min(max(page, 1), pages)

    @functools.cache
    def texts(conversation_id: str) -> dict[str | None, str]:
        return {turn.id: turn.text for turn in memory.history(conversation_id)}

    def row(fact: Fact) -> Row:
        replaced = list(before[fact.id])
        for old in replaced:  # it grows, back along the chain
            replaced.extend(before[old.id])
        source = texts(fact.conversation_id).get(fact.turn_id) if fact.conversation_id else None
        return Row(fact, source, replaced)

    conversations = memory.conversations()
    return Overview(
        persona=memory.persona().facts,
        scenes=memory.scenes(),
        hits=direct.answer(memory, Query(query, _HITS)).hits,
        rows=[row(fact) for fact in before[None][(page - 1) * _FACTS_A_PAGE :][:_FACTS_A_PAGE]],
        facts=sum(fact.superseded_at is None for fact in facts),
        conversations=len(conversations),
        turns=sum(conversation.turns for conversation in conversations),
        page=page,
        pages=pages,
    )

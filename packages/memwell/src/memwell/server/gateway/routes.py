"""The five routes that reach a user's memory."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from integrations_common import Fact, Hit, Memory
from integrations_common.backends.memwell_http import wire
from integrations_common.contract.types import Query
from memwell.server import direct
from memwell.server.access import Access
from memwell.server.gateway import capture, layout, shapes
from memwell.server.routes import Routes
from memwell.store.tokens import Token

T = TypeVar("T")

_STRATEGY = "hybrid"
_DEFAULT_LIMIT, _LARGEST_LIMIT = 5, 1000
_RECALLED = 12


def _open(access: Access, token: Token, body: shapes.GatewayRequest) -> Memory:
    """These clients send a made-up user_id on some routes and none on others: a token decides."""
    user_id, tenant_id = (None, None) if token.scope else (body.user_id, body.tenant_id)
    return access.memory(token, user_id, tenant_id, body.namespace)


routes = Routes("TDAM gateway", _open)


@routes.post("/capture")
def gateway_capture(memory: Memory, body: shapes.Capture) -> shapes.Captured:
    """Store an exchange durably. An agent's first-person report is kept as its finding."""
    return shapes.Captured(l0_recorded=capture.store(memory, body), scheduler_notified=True)


@routes.post("/recall")
def gateway_recall(memory: Memory, body: shapes.GatewayRecall) -> shapes.Recalled:
    """Get a block for a prompt, from all sessions: the persona and what bears on the query."""
    found = direct.answer(memory, Query(body.query, _RECALLED), standing=True)
    context, count = layout.context(found, body.query)
    if not count:
        return shapes.Recalled(context="", memory_count=0)
    return shapes.Recalled(context=context, memory_count=count, strategy=_STRATEGY)


@routes.post("/search/memories")
def search_memories(memory: Memory, body: shapes.MemorySearch) -> shapes.MemoryResults:
    """Search the facts and findings that hold now."""
    # A hit is one fact, known by its id, or a turn that holds some.
    facts: defaultdict[object, list[Fact]] = defaultdict(list)
    for fact in _facts_in(memory, body.scene):
        facts[fact.id].append(fact)
        if fact.turn_id:
            facts[fact.conversation_id, fact.turn_id].append(fact)

    def pick(hits: list[Hit]) -> list[tuple[Fact, float]]:
        found: dict[str, tuple[Fact, float]] = {}
        for hit in hits:
            successors = [old.now.id for old in hit.outdated if old.now]
            for key in (hit.id, (hit.conversation_id, hit.turn_id), *successors):
                for fact in facts[key]:
                    if not body.type or layout.type_of(fact) == body.type:
                        found.setdefault(fact.id, (fact, hit.score))
        return list(found.values())

    picked = _search(memory, body, pick)
    results = layout.memories(picked, body.query)
    return shapes.MemoryResults(results=results, total=len(picked), strategy=_STRATEGY)


@routes.post("/search/conversations")
def search_conversations(memory: Memory, body: shapes.ConversationSearch) -> shapes.Results:
    """Search the captured messages, of one session or of all."""

    def pick(hits: list[Hit]) -> list[Hit]:
        turns = [hit for hit in hits if hit.conversation_id]
        return [hit for hit in turns if body.session_key in (None, "", hit.conversation_id)]

    picked = _search(memory, body, pick)
    return shapes.Results(results=layout.messages(picked), total=len(picked))


@routes.post("/session/end")
def end_session(memory: Memory, body: shapes.Session) -> wire.Flushed:
    """Wait until all earlier captures are searchable. The session key can be used again."""
    memory.flush()
    return wire.Flushed(flushed=True)


def _facts_in(memory: Memory, scene: str | None) -> list[Fact]:
    if not scene:
        return memory.facts()
    scenes = [each for each in memory.scenes() if scene.casefold() in each.title.casefold()]
    return [fact for each in scenes for fact in each.facts]


def _search(memory: Memory, body: shapes.Search, pick: Callable[[list[Hit]], list[T]]) -> list[T]:
    """Look ever further down the ranking, so that a filter never hides a real match."""
    limit = min(body.limit or _DEFAULT_LIMIT, _LARGEST_LIMIT)
    depth, seen = 4 * limit, 0
    while True:
        hits = list(direct.answer(memory, Query(body.query, depth)).hits)
        picked = pick(hits)
        if len(picked) >= limit or len(hits) == seen:
            return picked[:limit]
        depth, seen = 16 * depth, len(hits)

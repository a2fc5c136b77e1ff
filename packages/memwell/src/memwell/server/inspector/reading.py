"""The pages that only read one user's memory."""

import json

from starlette.exceptions import HTTPException
from starlette.responses import Response

from integrations_common import Fact, InvalidInput
from integrations_common.contract.defaults import CONTEXT_HITS, CONTEXT_TOKENS
from integrations_common.contract.filters import Filter, Where
from integrations_common.contract.types import Query, TurnRef
from integrations_common.prompt.compose import compose
from memwell.engine import transcripts
from memwell.server import direct
from memwell.server.inspector.visit import PAGE_SIZE, Visit
from memwell.store.conversations import ConversationRef

_LATEST = 8
_HITS = 10


def overview(visit: Visit) -> Response:
    if visit.token.scope is None and visit.get("user") is None:
        return visit.go("users")
    memory = visit.memory
    return visit.show(
        "overview.html",
        facts=memory.facts()[::-1][:_LATEST],
        persona=memory.persona().facts,
        scenes=memory.scenes()[:_LATEST],
    )


def facts(visit: Visit) -> Response:
    """List the facts that match the filters, newest first."""
    everything = visit.memory.facts(
        include_superseded=True,
        include_withheld=True,
        where=_where(visit),
        since=visit.get("since"),
        until=visit.get("until"),
    )
    words, status = (visit.get("words") or "").casefold().split(), visit.get("status") or "holds"

    def matches(fact: Fact) -> bool:
        return (
            (status in ("any", fact.status) or (status == "pinned" and fact.pinned))
            and visit.get("source") in (None, fact.source)
            and visit.get("category") in (None, fact.category)
            and all(word in fact.text.casefold() for word in words)
        )

    return visit.show(
        "facts.html",
        page=visit.paged(list(filter(matches, reversed(everything)))),
        everything=len(everything),
        categories=sorted({(f.category, f.category) for f in everything if f.category}),
    )


def fact(visit: Visit) -> Response:
    found = visit.memory.get(visit.get("id") or "")
    others = visit.memory.facts(include_superseded=True)
    return visit.show(
        "fact.html",
        fact=found,
        page=visit.paged(transcripts.stating(visit.engine.db, visit.owner, found.id)),
        replaced=[each for each in others if each.superseded_by == found.id],
        successors=[each for each in others if each.id == found.superseded_by],
    )


def conversations(visit: Visit) -> Response:
    listed = sorted(visit.memory.conversations(), key=lambda each: each.end, reverse=True)
    part = (visit.get("named") or "").casefold()
    matching = [each for each in listed if part in each.id.casefold()]
    return visit.show("conversations.html", page=visit.paged(matching))


def conversation(visit: Visit) -> Response:
    wanted = ConversationRef(visit.get("id") or "", visit.get("namespace"))
    start, around = visit.number("start", 0), visit.get("turn")
    found = transcripts.stretch(visit.engine.db, visit.owner, wanted, start, PAGE_SIZE, around)
    if not found.lines and found.earlier is None:
        raise HTTPException(404, "There is no such conversation. It may have been deleted.")
    return visit.show("conversation.html", conversation=wanted, stretch=found)


def scenes(visit: Visit) -> Response:
    return visit.show("scenes.html", page=visit.paged(visit.memory.scenes()))


def scene(visit: Visit) -> Response:
    found = next((each for each in visit.memory.scenes() if each.id == visit.get("id")), None)
    if found is None:
        raise HTTPException(404, "There is no such scene. Scenes are regrouped as turns arrive.")
    page = visit.paged([*found.facts, *found.turns])
    turns = [each for each in page.items if isinstance(each, TurnRef)]
    return visit.show(
        "scene.html",
        scene=found,
        page=page,
        facts=[each for each in page.items if isinstance(each, Fact)],
        lines=transcripts.lines_at(visit.engine.db, visit.owner, turns),
    )


def recall(visit: Visit) -> Response:
    """Show the block that an agent would get for a message, and the hits with their scores."""
    message = (visit.get("q") or "").replace("\r\n", "\n")
    limit, budget = visit.number("hits", _HITS), visit.number("budget", CONTEXT_TOKENS)
    block, hits = "", []
    if message:
        wanted = Filter.of(_where(visit), visit.get("since"), visit.get("until"))
        asked = Query(message, CONTEXT_HITS, visit.get("conversation"), filter=wanted)
        block = compose(direct.answer(visit.memory, asked, standing=True), message, budget)
        hits = list(direct.answer(visit.memory, Query(message, limit + 1, filter=wanted)).hits)
    more = limit * 4 if hits[limit:] else None
    # A hit of the kind "fact" may also be a note that holds several facts, which has no page.
    ids = transcripts.facts_among(visit.engine.db, visit.owner, [hit.id for hit in hits])
    return visit.show(
        "recall.html", prompt=block, hits=hits[:limit], fact_ids=ids, more=more, budget=budget
    )


def _where(visit: Visit) -> Where | None:
    try:
        where: Where | None = json.loads(visit.get("where") or "null")
    except (ValueError, RecursionError):
        raise InvalidInput('The metadata filter is JSON, as in {"product": "billing"}.') from None
    return where

"""The whole contract, under `/v1`."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from starlette.responses import StreamingResponse

from integrations_common import Memory
from integrations_common.backends.memwell_http import wire
from integrations_common.contract.errors import DeadlineExceeded, InvalidInput
from integrations_common.contract.filters import Filter
from integrations_common.contract.types import Batch, Entry, Query, Recollection
from integrations_common.engine_support import faults, validation
from integrations_common.prompt.compose import compose
from memwell.server import direct
from memwell.server.access import Access
from memwell.server.routes import Routes
from memwell.store.tokens import Token

_EXPORT_LINES = 20  # to a chunk; each chunk costs a trip to a thread


def _open(access: Access, token: Token, body: wire.Request) -> Memory:
    shared = body.shared if isinstance(body, wire.Recall) else ()
    return access.memory(token, body.user_id, body.tenant_id, body.namespace, shared)


routes = Routes("Memory", _open)


class JsonLines(StreamingResponse):
    media_type = "application/x-ndjson"


@routes.post("/v1/record")
def record(memory: Memory, body: wire.Record) -> wire.Added:
    """Store turns, all or none. The reply means that they are durable; a replay adds nothing."""
    received = body.received or datetime.now(UTC)
    with direct.unless_erased(memory, body.last_erasure):
        batch = Batch(
            body.conversation_id, tuple(body.turns), received, body.facts_only, body.namespace
        )
        return wire.Added(
            added=direct.receive(memory, replace(batch, id=body.batch_id or batch.id))
        )


@routes.post("/v1/recall")
def recall(memory: Memory, body: wire.Recall) -> wire.Hits:
    """Find what bears on a query, best first."""
    return wire.Hits(hits=list(_answer(memory, body, standing=False).hits))


@routes.post("/v1/recollect")
def recollect(memory: Memory, body: wire.Recall) -> wire.Recollected:
    """Get all that a block is made from: the persona, the hits, and what is linked to them."""
    found = _answer(memory, body, standing=True)
    return wire.Recollected.model_validate(found, from_attributes=True)


@routes.post("/v1/context")
def context(memory: Memory, body: wire.Context) -> wire.Block:
    """Get one escaped, dated block for a prompt. It is empty if there is nothing to say."""
    found = _answer(memory, body, standing=True)
    return wire.Block(context=compose(found, body.query, body.budget, body.now))


@routes.post("/v1/flush")
def flush(memory: Memory, body: wire.Flush) -> wire.Flushed:
    """Wait until earlier writes are searchable and distilled. Ask again while it says false."""
    try:
        memory.flush(min(body.timeout, wire.LONGEST_WAIT))
    except DeadlineExceeded:
        return wire.Flushed(flushed=False)
    return wire.Flushed(flushed=True)


@routes.post("/v1/pending")
def pending(memory: Memory, body: wire.Request) -> wire.Pending:
    """Count the turns that background work has not finished."""
    return wire.Pending(pending=memory.backend.pending(memory.scope))


@routes.post("/v1/facts")
def facts(memory: Memory, body: wire.ListFacts) -> wire.Facts:
    """List all facts, oldest first."""
    found = memory.facts(
        include_superseded=body.include_superseded,
        include_withheld=body.include_withheld,
        where=body.where,
        since=body.since,
        until=body.until,
    )
    return wire.Facts(facts=found)


@routes.post("/v1/history")
def history(memory: Memory, body: wire.ReadConversation) -> wire.Turns:
    """List all of a conversation's turns, in order."""
    return wire.Turns(turns=memory.history(body.conversation_id))


@routes.post("/v1/conversations")
def conversations(memory: Memory, body: wire.Request) -> wire.Conversations:
    """List all conversations."""
    return wire.Conversations(conversations=memory.conversations())


@routes.post("/v1/persona")
def persona(memory: Memory, body: wire.Request) -> wire.Facts:
    """Get the short standing profile, most important first."""
    return wire.Facts(facts=list(memory.persona().facts))


@routes.post("/v1/scenes")
def scenes(memory: Memory, body: wire.Request) -> wire.Scenes:
    """List facts and turns by topic, the most recent first."""
    return wire.Scenes(scenes=memory.scenes())


@routes.post("/v1/compaction")
def compaction(memory: Memory, body: wire.Compact) -> wire.Compacted:
    """Get a conversation's older turns in brief, and the turns after them."""
    found = memory.compaction(body.conversation_id, body.budget, keep=body.keep)
    return wire.Compacted(text=found.text, covered=found.covered, recent=list(found.recent))


@routes.post("/v1/remember")
def remember(memory: Memory, body: wire.Remember) -> wire.Remembered:
    """Store a text as a fact."""
    with direct.unless_erased(memory, body.last_erasure):
        fact = memory.remember(
            body.text,
            body.speaker,
            source=body.source,
            at=body.at,
            metadata=body.metadata,
            expires_at=body.expires_at,
        )
    return wire.Remembered(fact=fact)


@routes.post("/v1/get")
def get(memory: Memory, body: wire.OneFact) -> wire.Remembered:
    """Read one fact, of any status."""
    return wire.Remembered(fact=memory.get(body.id))


@routes.post("/v1/update")
def update(memory: Memory, body: wire.Update) -> wire.Remembered:
    """Reword a fact. History stays as it was said."""
    return wire.Remembered(fact=memory.update(body.id, body.text, source=body.source))


@routes.post("/v1/pin")
def pin(memory: Memory, body: wire.OneFact) -> wire.Remembered:
    """Keep a fact in the persona."""
    return wire.Remembered(fact=memory.pin(body.id))


@routes.post("/v1/unpin")
def unpin(memory: Memory, body: wire.OneFact) -> wire.Remembered:
    """Keep a fact out of the persona."""
    return wire.Remembered(fact=memory.unpin(body.id))


@routes.post("/v1/reinstate")
def reinstate(memory: Memory, body: wire.OneFact) -> wire.Remembered:
    """Make an ended, withheld or demoted fact hold again."""
    return wire.Remembered(fact=memory.reinstate(body.id))


@routes.post("/v1/withhold")
def withhold(memory: Memory, body: wire.OneFact) -> wire.Withheld:
    """Keep a fact or a hit out of every read but history and export, deleting nothing."""
    memory.withhold(body.id)
    return wire.Withheld(withheld=True)


@routes.post("/v1/forget")
def forget(memory: Memory, body: wire.Forget) -> wire.Forgotten:
    """Delete a fact or a turn with all that came of it, and say whether there was one."""
    return wire.Forgotten(forgotten=memory.forget(body.id, body.conversation_id))


@routes.post("/v1/forget_conversation")
def forget_conversation(memory: Memory, body: wire.ForgetConversation) -> wire.Forgotten:
    """Delete a conversation's turns with all that came of them, and say whether it had any."""
    return wire.Forgotten(forgotten=memory.forget_conversation(body.conversation_id))


@routes.post("/v1/erase")
def erase(memory: Memory, body: wire.Request) -> wire.Erased:
    """Delete all of the user's memory. Their tokens stay valid. Name no namespace."""
    if body.namespace is not None:  # the caller would expect the other namespaces to stay
        raise InvalidInput("An erase deletes all of the user's namespaces, so it takes none.")
    memory.erase()
    return wire.Erased(erased=True)


@routes.post("/v1/erasure")
def erasure(memory: Memory, body: wire.Request) -> wire.Erasure:
    """Say when the user was last erased, for a client that holds writes from before."""
    id, seconds_ago = memory.backend.last_erasure(memory.scope) or ("", None)
    return wire.Erasure(id=id, seconds_ago=seconds_ago)


@routes.post("/v1/export")
def export(memory: Memory, body: wire.Request) -> JsonLines:
    """Stream all that is kept, one `{"entry": ...}` a line, and last `{"done": true}`."""
    return JsonLines(_lines(memory.export()))


@routes.post("/v1/restore")
def restore(memory: Memory, body: wire.Restore) -> wire.Added:
    """Store an export's entries as they were. Those that are already there add nothing."""
    if body.dry_run:
        admitted = validation.admit_export(body.entries, memory.redact, memory.facts_only)
        memory.backend.check_restore(memory.scope, admitted)
        return wire.Added(added=0)
    with direct.unless_erased(memory, body.last_erasure):
        return wire.Added(added=memory.restore(body.entries))


def _answer(memory: Memory, body: wire.Recall, *, standing: bool) -> Recollection:
    memory.recall_timeout = min(body.timeout, wire.LONGEST_WAIT)
    seen, wanted = frozenset(body.exclude), Filter.of(body.where, body.since, body.until)
    query = Query(body.query, body.limit, body.conversation_id, seen, body.now, wanted)
    return direct.answer(memory, query, standing=standing)


def _lines(entries: Iterator[Entry]) -> Iterator[str]:
    # The status is already sent, so a failure can only show as the lack of the last line.
    with faults.guard("An export"):
        while some := list(itertools.islice(entries, _EXPORT_LINES)):
            yield "".join(
                f"{wire.ExportLine(entry=entry).model_dump_json(exclude={'done'})}\n"
                for entry in some
            )
        yield '{"done":true}\n'

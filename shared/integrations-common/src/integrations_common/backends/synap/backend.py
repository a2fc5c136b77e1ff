"""Synap as a `Backend`."""

import asyncio
import contextlib
import hmac
from collections.abc import Awaitable
from functools import partial
from typing import Any
from uuid import UUID

from maximem_synap import ContextNotFoundError, MaximemSynapSDK, SynapTransientError

from integrations_common._runtime.deadlines import seconds_until
from integrations_common._runtime.singletons import shared
from integrations_common.backends import attribution
from integrations_common.backends.synap import wire
from integrations_common.backends.synap.client import Client
from integrations_common.backends.synap.listening import auto_listen
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import BackendError, BackendUnavailable, ConfigurationError
from integrations_common.contract.types import (
    Batch,
    Compaction,
    Fact,
    Hit,
    Query,
    Recollection,
    Scope,
    Turn,
)

_CHOICES = {"mode": ("accurate", "fast"), "style": ("narrative", "structured", "bullet_points")}
# gRPC servers drop the whole stream at a message of 4 MB.
_STREAM_CHARACTERS = 500_000
_ERASE_SECONDS = 120.0


class SynapBackend(Backend):
    """Stores user and assistant turns in Synap.

    A turn in the role `tool` is never stored. It is sent on the live stream as an event, which its
    metadata describes: `event` (`tool_call`, `tool_result` or `agent_thinking`), `tool_name`,
    `tool_call_id` and `tool_args`.
    """

    name = "Synap"
    compacts_itself = True

    def __init__(self, client: Client, mode: str, style: str) -> None:
        self.destination = client.account.destination
        self.mode = mode
        self.style = style
        self._client = client
        self._compacted: set[str] = set()

    @classmethod
    def on(cls, client: Client, mode: str = "accurate", style: str = "narrative") -> "SynapBackend":
        for name, value in (("mode", mode), ("style", style)):
            if value not in _CHOICES[name]:
                raise ConfigurationError(f"{name} is one of {_CHOICES[name]}; got {value!r}.")
        return shared((client, mode, style), lambda: cls(client, mode, style))

    def tuned(self, mode: str | None = None, style: str | None = None) -> "SynapBackend":
        """Return this account's backend with another search mode or style of compaction."""
        return self.on(self._client, mode or self.mode, style or self.style)

    @property
    def streams(self) -> bool:
        return auto_listen(self, self._client.owner)

    def record(self, scope: Scope, batch: Batch) -> int:
        for turn in batch.turns:
            if turn.role == "system":
                raise self.cannot("store a system turn")
            if turn.role != "tool":
                self._client.call(partial(self._write, scope, batch, turn))
            elif self.streams:
                self._client.call(partial(self._mention, scope, batch, turn))
        return len(batch.turns)

    def recall(self, scope: Scope, query: Query, deadline: float) -> list[Hit]:
        return self._client.call(partial(self._fetch, scope, query), seconds_until(deadline))

    def recollect(self, scope: Scope, query: Query, deadline: float) -> Recollection:
        """Add the old turns that the SDK's own search finds in a compacted conversation."""

        async def both(sdk: MaximemSynapSDK) -> list[Hit]:
            found = await asyncio.gather(
                self._fetch(scope, query, sdk), self._search_history(scope, query, sdk)
            )
            return [*found[0], *found[1]]

        return Recollection(hits=tuple(self._client.call(both, seconds_until(deadline))))

    def compaction(self, scope: Scope, conversation_id: str, budget: int, keep: int) -> Compaction:
        """Return Synap's summary.

        `keep` is ignored: the server chooses what to compact, and when.
        """
        theirs = wire.conversation_uuid(scope, conversation_id)
        reply = self._client.call(partial(self._conversation, theirs, None))
        if not reply:
            return Compaction()
        if reply.context_block:
            self._compacted.add(theirs)
        return wire.compaction_of(reply, budget)

    def remember(self, scope: Scope, note: Turn) -> Fact:
        reply = self._client.call(
            lambda sdk: sdk.memories.create(
                attribution.opening(note) + note.text,
                document_id=note.id,
                document_created_at=note.at,
                metadata=_metadata(note),
                **_who(scope),
            )
        )
        id = wire.handle(self._client.account.key, scope, "ingestion", str(reply.ingestion_id))
        return Fact(
            id,
            note.text,
            note.at,
            speaker=note.speaker,
            source="agent" if note.relayed else "user",
            metadata=note.metadata or {},
        )

    def forget(self, scope: Scope, id: str, conversation_id: str | None) -> bool:
        kind, _, theirs = id.rpartition(":")[0].partition(":")
        if kind not in ("memory", "ingestion"):
            raise self.cannot("delete a turn, only a memory that `recall` or `remember` gave")
        own = wire.handle(self._client.account.key, scope, kind, theirs)
        if not hmac.compare_digest(id.encode(), own.encode()):
            return False
        return self._client.call(partial(_delete, kind, theirs))

    def erase(self, scope: Scope) -> None:
        reply = self._client.call(partial(_erase, scope), _ERASE_SECONDS)
        if reply.status != "complete" or reply.still_present_in:
            left = ", ".join(reply.still_present_in) or "some of its stores"
            raise BackendError(f"Synap did not erase it all: data is left in {left}.")

    def close(self) -> None:
        self._client.close()

    async def _write(self, scope: Scope, batch: Batch, turn: Turn, sdk: MaximemSynapSDK) -> None:
        # Text that an agent wrote must not pass for the user's, so it is sent as the assistant's.
        # But a named agent's finding must be learned, and Synap is only sure to learn from the
        # user's role. So that one is sent as the user's, with an opening that names the agent.
        role = "assistant" if turn.relayed and not turn.speaker else turn.role
        content = attribution.opening(turn) + turn.text if role == "user" else turn.text
        address = _address(scope, batch)
        event_id = wire.as_uuid(address["conversation_id"], turn.id, batch.received.isoformat())
        stream = self._client.stream
        if self.streams and len(content) <= _STREAM_CHARACTERS:
            sent = event_id in stream.in_doubt
            if await stream.ready(sdk, insist=sent):
                text = {name: str(value) for name, value in _metadata(turn).items()}
                return await stream.deliver(
                    event_id,
                    lambda stamp: sdk.instance.send_message(
                        content,
                        role,
                        event_type=f"{role}_message",
                        metadata=text | stamp,
                        **address,
                    ),
                )
            if sent:
                raise BackendUnavailable("A turn that Synap's stream may have taken waits for it.")
        try:
            await sdk.conversation.record_message(
                role=role, content=content, metadata=_metadata(turn), **address
            )
        except SynapTransientError as error:
            if not str(error).startswith("HTTP 20"):  # the SDK takes 201 and 202 for failures
                raise

    async def _mention(self, scope: Scope, batch: Batch, turn: Turn, sdk: MaximemSynapSDK) -> None:
        if await self._client.stream.ready(sdk):
            await self._client.stream.mention(lambda _: _event(sdk, turn, _address(scope, batch)))

    async def _fetch(self, scope: Scope, query: Query, sdk: MaximemSynapSDK) -> list[Hit]:
        if not query.text or not query.limit:
            return []
        try:
            # Not `sdk.fetch`, which answers an outage with an empty result.
            reply = await sdk.user.context.fetch(
                search_query=[query.text], max_results=query.limit, mode=self.mode, **_who(scope)
            )
        except ContextNotFoundError:
            return []
        return wire.hits_of(reply, self._client.account.key, scope)[: query.limit]

    async def _search_history(self, scope: Scope, query: Query, sdk: MaximemSynapSDK) -> list[Hit]:
        name = query.conversation_id or ""
        theirs = wire.conversation_uuid(scope, name)
        if not query.text or theirs not in self._compacted:
            return []
        reply = await self._conversation(theirs, query.text, sdk)
        return wire.excerpts_of(reply, name) if reply else []

    async def _conversation(self, theirs: str, query: str | None, sdk: MaximemSynapSDK) -> Any:
        with contextlib.suppress(ContextNotFoundError):
            return await sdk.conversation.context.get_context_for_prompt(
                theirs, self.style, search_history=bool(query), query=query
            )
        return None


def _who(scope: Scope) -> dict[str, Any]:
    return {"user_id": scope.user_id, "customer_id": scope.tenant_id}


def _address(scope: Scope, batch: Batch) -> dict[str, Any]:
    return {"conversation_id": wire.conversation_uuid(scope, batch.conversation_id), **_who(scope)}


def _metadata(turn: Turn) -> dict[str, Any]:
    return {**(turn.metadata or {}), **({"speaker": turn.speaker} if turn.speaker else {})}


def _event(sdk: MaximemSynapSDK, turn: Turn, address: dict[str, Any]) -> Awaitable[None]:
    about, text = turn.metadata or {}, turn.text[:_STREAM_CHARACTERS]
    tool: dict[str, Any] = {
        name: str(about.get(name, "")) for name in ("tool_name", "tool_call_id")
    }
    call: Awaitable[None]
    match about.get("event"):
        case "agent_thinking":
            call = sdk.instance.record_thinking(text, **address)
        case "tool_call":
            call = sdk.instance.record_tool_call(
                tool_args=about.get("tool_args"), **tool, **address
            )
        case _:
            call = sdk.instance.record_tool_result(text, **tool, **address)
    return call


async def _delete(kind: str, theirs: str, sdk: MaximemSynapSDK) -> bool:
    ids = [theirs]
    if kind == "ingestion":
        status = await sdk.memories.status(UUID(theirs))
        if status.status in ("queued", "processing"):
            raise BackendUnavailable("Synap is still taking that memory in. Try again shortly.")
        ids = status.memory_ids
    deleted = False
    for id in ids:
        with contextlib.suppress(ContextNotFoundError):
            with contextlib.suppress(KeyError):  # the SDK trips over an empty reply
                await sdk.memories.delete(UUID(id))
            deleted = True
    return deleted


async def _erase(scope: Scope, sdk: MaximemSynapSDK) -> Any:
    reply = await sdk.data.delete("user", confirm=scope.user_id, **_who(scope))
    # The SDK keeps a local copy of turns for history search, and does not record whose they are. So
    # clear all of it. The SDK fetches the other users' turns again when it needs them.
    sdk._turn_store.clear()
    sdk._backfill_after.clear()
    return reply

"""The `http(s)://` backend: a memwell server."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from integrations_common._runtime.deadlines import seconds_until
from integrations_common._runtime.http import REQUEST_SECONDS
from integrations_common._runtime.singletons import shared
from integrations_common.backends.memwell_http import wire
from integrations_common.backends.memwell_http.erasures import Erasures
from integrations_common.backends.memwell_http.service import Service
from integrations_common.backends.memwell_http.splitting import split_by_size, with_ids
from integrations_common.contract import errors
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import (
    BackendUnavailable,
    ConfigurationError,
    DeadlineExceeded,
)
from integrations_common.contract.filters import Filter
from integrations_common.contract.ids import seed
from integrations_common.contract.moments import Moment, made_at
from integrations_common.contract.types import (
    Batch,
    Compaction,
    Conversation,
    Entry,
    Fact,
    Hit,
    Persona,
    Query,
    Recollection,
    Scene,
    Scope,
    Source,
    Turn,
    UserPage,
    source_of,
)

M = TypeVar("M", bound=BaseModel)

_SLOW_SECONDS = 300.0
"""For work that grows with the store: listings, restores, and clearing deleted bytes."""
_SECONDS_A_TURN = 0.005
_REPLY_SECONDS = 1.0  # for the answer to a wait that ends at the caller's deadline


def connect(url: str) -> "Server":
    """Return the server at `http(s)://[TOKEN@]host[:port][/prefix]`."""
    try:
        given = httpx.URL(url)
    except httpx.InvalidURL:
        given = httpx.URL()
    # No message repeats the URL, since the token may be anywhere in a mistyped one.
    if not given.host or given.query or given.fragment:
        raise ConfigurationError("A memwell server's URL is http(s)://[TOKEN@]host[:port][/path].")
    token = (given.password or given.username or os.environ.get("MEMWELL_TOKEN", "")).strip()
    if not wire.TOKEN.fullmatch(token):
        problem = "The token is cut short, or is not memwell's" if token else "No token is set"
        raise ConfigurationError(
            f"{problem}. Make one with `memwell token create`, and set MEMWELL_TOKEN or put it in "
            "the URL: http://TOKEN@host:port."
        )
    base = str(given.copy_with(userinfo=b"")).rstrip("/")
    return shared((base, token), lambda: Server(base, token))


class Server(Backend):
    deduplicates = True
    keeps_facts_only = True
    honours = frozenset({"namespace", "shared", "filter"})

    def __init__(self, base_url: str, token: str) -> None:
        self.name = f"memwell at {base_url}"
        self._account = wire.TOKEN.sub(r"\g<account>", token)
        # Not the secret, so that the account's next token delivers what this one left queued.
        self.destination = seed("memwell", base_url, self._account)
        self._service = Service(self.name, base_url, {"Authorization": f"Bearer {token}"}, token)
        self._base_url = base_url
        self._erasures = Erasures(lambda s: self._post("erasure", s, wire.Erasure, REQUEST_SECONDS))

    def admit(self, scope: Scope) -> None:
        if self._account not in (wire.account_of(None), wire.account_of(scope)):
            raise ConfigurationError(
                f"The token for {self.name} is not for user {scope.user_id!r} with tenant "
                f"{scope.tenant_id!r}. Use that user's token, or a service token."
            )

    def supports(self, call: str) -> bool:
        if call in ("users", "erase_tenant", "expire"):
            return self._account == wire.account_of(None)
        return super().supports(call)

    def destinations(self, scope: Scope) -> set[str]:
        accounts = (wire.account_of(None), wire.account_of(scope))
        return {seed("memwell", self._base_url, account) for account in accounts}

    def record(self, scope: Scope, batch: Batch) -> int:
        scope = replace(scope, namespace=batch.namespace)
        parts = list(split_by_size(to_jsonable_python(batch.turns)))
        if len(parts) > 1:
            bare = any(turn.id is None and turn.at is None for turn in batch.turns)
            history = self.history(scope, batch.conversation_id) if bare else []
            parts = list(split_by_size(to_jsonable_python(with_ids(batch, history))))
        fields = {
            "conversation_id": batch.conversation_id,
            "received": batch.received.isoformat(),
            "facts_only": batch.facts_only,
            "batch_id": batch.id,
        }
        # Facts are found before the reply, which takes as long as the text is.
        seconds = _SLOW_SECONDS if batch.facts_only else REQUEST_SECONDS
        seconds += _SECONDS_A_TURN * len(batch.turns)
        with made_at(batch.made), suppress(errors.Erased):
            return sum(
                self._write("record", scope, wire.Added, seconds, turns=part, **fields).added
                for part in parts
            )
        return 0

    def recall(self, scope: Scope, query: Query, deadline: float) -> list[Hit]:
        return self._ask("recall", scope, wire.Hits, query, deadline).hits

    def recollect(self, scope: Scope, query: Query, deadline: float) -> Recollection:
        found = self._ask("recollect", scope, wire.Recollected, query, deadline)
        return Recollection(
            tuple(found.standing), tuple(found.hits), tuple(found.links), found.searched
        )

    def flush(self, scope: Scope, timeout: float | None) -> None:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            left = seconds_until(deadline)
            seconds, wait = min(left + _REPLY_SECONDS, _SLOW_SECONDS), min(left, wire.LONGEST_WAIT)
            if self._post("flush", scope, wire.Flushed, seconds, timeout=wait).flushed:
                return
            if not seconds_until(deadline):
                raise DeadlineExceeded(f"{self.name} has the turns, and is still working on them.")

    def pending(self, scope: Scope) -> int:
        return self._post("pending", scope, wire.Pending, REQUEST_SECONDS).pending

    def facts(self, scope: Scope, include_superseded: bool) -> list[Fact]:
        return self._post("facts", scope, wire.Facts, include_superseded=include_superseded).facts

    def matching_facts(self, scope: Scope, filter: Filter) -> list[Fact]:
        narrowed = _filter_fields(filter)
        return self._post("facts", scope, wire.Facts, include_superseded=True, **narrowed).facts

    def withheld_facts(self, scope: Scope, filter: Filter | None) -> list[Fact]:
        narrowed = _filter_fields(filter)
        found = self._post("facts", scope, wire.Facts, include_withheld=True, **narrowed).facts
        return [fact for fact in found if fact.status in ("withheld", "demoted")]

    def history(self, scope: Scope, conversation_id: str) -> list[Turn]:
        return self._post("history", scope, wire.Turns, conversation_id=conversation_id).turns

    def conversations(self, scope: Scope) -> list[Conversation]:
        return self._post("conversations", scope, wire.Conversations).conversations

    def persona(self, scope: Scope) -> Persona:
        return Persona(tuple(self._post("persona", scope, wire.Facts).facts))

    def scenes(self, scope: Scope) -> list[Scene]:
        return self._post("scenes", scope, wire.Scenes).scenes

    def compaction(self, scope: Scope, conversation_id: str, budget: int, keep: int) -> Compaction:
        fields: dict[str, Any] = {"conversation_id": conversation_id, "budget": budget}
        found = self._post("compaction", scope, wire.Compacted, keep=keep, **fields)
        return Compaction(found.text, found.covered, tuple(found.recent))

    def remember(self, scope: Scope, note: Turn) -> Fact:
        return self._remember(scope, note)

    def remember_until(self, scope: Scope, note: Turn, expires_at: datetime) -> Fact:
        return self._remember(scope, note, expires_at=expires_at.isoformat())

    def get(self, scope: Scope, id: str) -> Fact:
        return self._post("get", scope, wire.Remembered, id=id).fact

    def pin(self, scope: Scope, id: str) -> Fact:
        return self._post("pin", scope, wire.Remembered, id=id).fact

    def unpin(self, scope: Scope, id: str) -> Fact:
        return self._post("unpin", scope, wire.Remembered, id=id).fact

    def reinstate(self, scope: Scope, id: str) -> Fact:
        return self._post("reinstate", scope, wire.Remembered, id=id).fact

    def update(self, scope: Scope, id: str, text: str, source: Source | None) -> Fact:
        return self._post("update", scope, wire.Remembered, id=id, text=text, source=source).fact

    def withhold(self, scope: Scope, id: str) -> None:
        self._post("withhold", scope, wire.Withheld, id=id)

    def forget(self, scope: Scope, id: str, conversation_id: str | None) -> bool:
        reply = self._post("forget", scope, wire.Forgotten, id=id, conversation_id=conversation_id)
        return reply.forgotten

    def forget_conversation(self, scope: Scope, conversation_id: str) -> bool:
        route = "forget_conversation"
        return self._post(route, scope, wire.Forgotten, conversation_id=conversation_id).forgotten

    def erase(self, scope: Scope) -> None:
        self._post("erase", replace(scope, namespace=None), wire.Erased)

    def export(self, scope: Scope) -> Iterator[Entry]:
        for data in self._service.lines("POST", "/v1/export", _naming(scope)):
            line = self._read(wire.ExportLine, data)
            if line.done:
                return
            if line.entry:
                yield line.entry
        raise BackendUnavailable(f"{self.name} broke off the export. Try again.")

    def check_restore(self, scope: Scope, entries: Sequence[Entry]) -> None:
        for part in split_by_size(map(to_jsonable_python, entries)):
            self._post("restore", scope, wire.Added, entries=part, dry_run=True)

    def restore(self, scope: Scope, entries: Sequence[Entry]) -> int:
        parts = list(split_by_size(to_jsonable_python(entries)))
        if len(parts) > 1:
            self.check_restore(scope, entries)
        return sum(self._write("restore", scope, wire.Added, entries=part).added for part in parts)

    def users(
        self, tenant_id: str | None, user_id: str | None, after: str | None, limit: int
    ) -> UserPage:
        page = self._post(
            "users",
            None,
            wire.Users,
            tenant_id=tenant_id,
            user_id=user_id,
            after=after,
            limit=limit,
        )
        return UserPage(tuple(page.users), page.next)

    def erase_tenant(self, tenant_id: str) -> int:
        return self._post("erase_tenant", None, wire.Deleted, tenant_id=tenant_id).deleted

    def expire(self, before: datetime, tenant_id: str | None) -> int:
        at = before.isoformat()
        return self._post("expire", None, wire.Deleted, before=at, tenant_id=tenant_id).deleted

    def status(self) -> dict[str, Any]:
        try:
            token = self._read(wire.TokenInfo, self._service.call("GET", "/v1/token"))
        except errors.BackendError as error:
            return {"location": self.name, "problems": [str(error)]}
        return {"location": self.name, "token_id": token.id, "problems": []}

    def close(self) -> None:
        self._service.close()

    def _ask(self, route: str, scope: Scope, reply: type[M], query: Query, deadline: float) -> M:
        seconds = seconds_until(deadline)
        return self._post(
            route,
            scope,
            reply,
            seconds,
            query=query.text,
            limit=query.limit,
            conversation_id=query.conversation_id,
            exclude=list(query.exclude),
            timeout=seconds,
            **_given(now=query.now and query.now.isoformat(), shared=list(query.shared)),
            **_filter_fields(query.filter),
        )

    def _remember(self, scope: Scope, note: Turn, **more: str) -> Fact:
        fields = to_jsonable_python(note, include={"text", "speaker", "at", "metadata"}) | more
        fields["source"] = source_of(note.relayed, note.speaker)
        return self._write("remember", scope, wire.Remembered, REQUEST_SECONDS, **fields).fact

    def _write(
        self, route: str, scope: Scope, reply: type[M], seconds: float = _SLOW_SECONDS, **body: Any
    ) -> M:
        """Like `_post`, for a write that an erase must outrank however late it arrives."""

        def post(last_erasure: str) -> M:
            return self._post(route, scope, reply, seconds, last_erasure=last_erasure, **body)

        return self._erasures.send(scope, Moment.of_call(), post)

    def _post(
        self,
        route: str,
        scope: Scope | None,
        reply: type[M],
        seconds: float = _SLOW_SECONDS,
        **body: Any,
    ) -> M:
        data = self._service.call("POST", f"/v1/{route}", _naming(scope) | body, timeout=seconds)
        return self._read(reply, data)

    def _read(self, reply: type[M], data: object) -> M:
        try:
            return reply.model_validate(data)
        except ValidationError:  # its message would quote the memories
            message = f"{self.name} did not answer as a memwell server does. Check the URL."
            raise BackendUnavailable(message) from None


def _naming(scope: Scope | None) -> dict[str, Any]:
    if scope is None:
        return {}
    return _given(user_id=scope.user_id, tenant_id=scope.tenant_id, namespace=scope.namespace)


def _filter_fields(filter: Filter | None) -> dict[str, Any]:
    return _given(**to_jsonable_python(filter)) if filter else {}


def _given(**fields: object) -> dict[str, Any]:
    """Leave out what is not set, so that a server which lacks the field still takes the request."""
    return {name: value for name, value in fields.items() if value}

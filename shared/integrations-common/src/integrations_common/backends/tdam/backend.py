"""TDAM's six gateway routes as a `Backend`."""

import time
from collections.abc import Iterator
from typing import Any

from integrations_common._runtime.deadlines import seconds_until
from integrations_common._runtime.http import REQUEST_SECONDS, JsonService
from integrations_common._runtime.singletons import shared
from integrations_common._runtime.threads import Pool
from integrations_common.backends.memwell_http import wire
from integrations_common.backends.tdam import captures, results
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import (
    BackendError,
    BackendUnavailable,
    ConfigurationError,
    Refused,
)
from integrations_common.contract.ids import seed
from integrations_common.contract.limits import QUERY_CHARACTERS
from integrations_common.contract.types import Batch, Fact, Hit, Query, Recollection, Scope, Turn
from integrations_common.prompt.excerpts import ends

# TDAM silently drops a message unless its timestamp is later than TDAM's own clock, which may be
# ahead of ours. So each attempt stamps the message this much further ahead.
_LEADS_SECONDS = (1, 120, 86_400)
_SPARE = 8
_FLUSH_SECONDS = 300.0
_ANY_SESSION = {"session_key": "memwell"}  # required by routes that span all sessions


class Tdam(Backend):
    def __init__(self, base_url: str, user_id: str, key: str) -> None:
        self.name = f"TDAM at {base_url}"
        self.destination = seed("tdam", base_url, user_id)
        self._base_url = base_url
        self._scope = Scope(user_id)
        # A memwell token means that this is a memwell server. It has the same routes, but keeps
        # users apart, and its `/session/end` really waits for the background work.
        self._token = wire.TOKEN.fullmatch(key)
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._service = JsonService(self.name, base_url, headers, key)
        self._pool = Pool("memwell-tdam", 64)

    def admit(self, scope: Scope) -> None:
        if scope != self._scope:
            raise ConfigurationError(
                f"{self.name} keeps no users or tenants apart, so it serves only the user_id in "
                f"its URL; got {scope}. Give each user a gateway, or use a memwell server."
            )
        if self._token:
            if self._token["account"] not in (wire.account_of(None), wire.account_of(scope)):
                raise ConfigurationError(f"The token for {self.name} is not for {scope}.")
        elif shared(("tdam-user", self._base_url), lambda: scope) != scope:
            raise ConfigurationError(
                f"{self.name} already serves another user, and would mix their memories. "
                "Give each user a gateway, or use a memwell server."
            )

    def record(self, scope: Scope, batch: Batch) -> int:
        for turn in batch.turns:
            if not self._is_repeat(turn):
                self._capture(turn, batch.conversation_id)
        return len(batch.turns)

    def remember(self, scope: Scope, note: Turn) -> Fact:
        self._capture(note, None)
        return Fact(
            captures.id_of(None, note.id),
            note.text,
            note.at,
            speaker=note.speaker,
            source="agent" if note.relayed else "user",
        )

    def recall(self, scope: Scope, query: Query, deadline: float) -> list[Hit]:
        if not query.text or not query.limit:
            return []
        # Repeats and excluded turns are taken out afterwards, so more are asked for.
        body = {"query": query.text, "limit": query.limit + _SPARE}
        facts = self._pool.submit(lambda: self._search("memories", body, deadline))
        turns = self._search("conversations", body, deadline)
        return results.hits(turns, facts.result(), query)

    def recollect(self, scope: Scope, query: Query, deadline: float) -> Recollection:
        # `/recall` counts the facts that it found but leaves them out: it gives only the persona.
        body = {"query": query.text or "persona", **_ANY_SESSION}
        reply = self._pool.submit(lambda: self._post("/recall", body, seconds_until(deadline)))
        hits = tuple(self.recall(scope, query, deadline))
        match reply.result():
            case {"code": code} if code:
                raise BackendUnavailable(f"{self.name} failed to recall, with code {code}.")
            case {"context": str(context)}:
                return Recollection(results.persona(context), hits)
        raise self._service.unexpected("no context")

    def flush(self, scope: Scope, timeout: float | None) -> None:
        # TDAM's messages are searchable at once. Its `/session/end` extracts nothing, and in one
        # release drops the extractions that are waiting.
        if self._token:
            self._post("/session/end", _ANY_SESSION, _FLUSH_SECONDS if timeout is None else timeout)

    def status(self) -> dict[str, Any]:
        try:
            health = self._service.call("GET", "/health")
            # `/health` takes no key, so it does not show whether ours is good.
            self._post("/search/memories", {"query": "health", "limit": 1})
        except BackendError as error:
            return {"problems": [str(error)]}
        match health:
            case {"status": "ok", "stores": stores}:
                return {"stores": stores, "problems": []}
        return {"problems": [f"{self.name} answers, but its store is not open."]}

    def close(self) -> None:
        self._service.close()

    def _is_repeat(self, turn: Turn) -> bool:
        """Say whether a finding repeats what its agent last reported on the subject.

        TDAM would extract a second fact from a repeat. A memwell server needs no such check, since
        it merges a repeat into the existing fact.
        """
        if self._token or not (turn.relayed and (turn.metadata or {}).get("finding") is True):
            return False
        body = {"query": ends(f"{turn.speaker} {turn.text}", QUERY_CHARACTERS), "limit": 20}
        listing = self._search("conversations", body, time.monotonic() + REQUEST_SECONDS)
        return results.latest_report(listing, turn.speaker).split() == turn.text.split()

    def _capture(self, turn: Turn, conversation_id: str | None) -> None:
        for attempt, stamp in enumerate(self._stamps(turn)):
            match self._post("/capture", captures.request(turn, conversation_id, stamp, attempt)):
                case {"l0_recorded": 0}:
                    continue
                case {"l0_recorded": int()}:
                    return
            raise self._service.unexpected("no count of the messages stored")
        raise Refused(
            f"{self.name} answered HTTP 200 but dropped the message. It discards text that it "
            "takes for its own markup or for noise, and all text if its clock is a day ahead."
        )

    def _stamps(self, turn: Turn) -> Iterator[float]:
        if self._token and turn.at:
            yield max(turn.at.timestamp(), 0)
        else:
            yield from (time.time() + lead for lead in _LEADS_SECONDS)

    def _search(self, what: str, body: dict[str, Any], deadline: float) -> str:
        match self._post(f"/search/{what}", body, seconds_until(deadline)):
            case {"total": 0}:
                return ""
            case {"total": int(), "results": str(listing)} if results.is_listing(listing):
                return listing
        raise self._service.unexpected("no list of results")

    def _post(self, path: str, body: dict[str, Any], timeout: float = REQUEST_SECONDS) -> Any:
        named = {"user_id": self._scope.user_id, **body}
        return self._service.call("POST", path, named, timeout=timeout)

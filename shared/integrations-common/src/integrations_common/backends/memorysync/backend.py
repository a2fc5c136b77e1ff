"""MemorySync as a `Backend`. It keeps the facts in a user's turns, and never the turns."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from integrations_common._runtime.deadlines import seconds_until
from integrations_common.backends.memorysync import turns
from integrations_common.backends.memorysync.service import Service
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import BackendError, InvalidInput, QuotaExceeded, Refused
from integrations_common.contract.ids import seed
from integrations_common.contract.types import Batch, Fact, Hit, Query, Scope, Turn

_PAGE = 100
_SPARE = 8
_SCOPED = "memwell-"
_SCOPED_NAME = re.compile(_SCOPED + "[0-9a-f]{32}")
_OVER_THE_LIMIT = "MemorySync stored nothing: the account is over its plan's monthly limit."


class MemorySync(Backend):
    keeps_facts_only = True

    def __init__(self, base_url: str, key: str, project_id: str | None) -> None:
        self._service = Service(base_url, key, project_id)
        self.name = f"MemorySync at {urlsplit(base_url).netloc.rpartition('@')[2]}"
        self.destination = seed("memorysync", base_url, key, project_id)

    def record(self, scope: Scope, batch: Batch) -> int:
        # MemorySync would bill for a turn in any other role, and keep nothing of it.
        spoken = [turn for turn in batch.turns if turn.role == "user"]
        added = 0
        for turn in spoken:
            outcomes = {self._add(scope, body) for body in turns.requests_for(turn, batch)}
            added += outcomes != {"skipped_replay"}
        return added

    def recall(self, scope: Scope, query: Query, deadline: float) -> list[Hit]:
        if not query.text or not query.limit:
            return []
        # The service cannot leave turns out, so it is asked for some more than are wanted.
        body = {"prompt": query.text, "k": query.limit + (_SPARE if query.exclude else 0)}
        reply = self._service.post("query", _user(scope), body, seconds_until(deadline))
        hits = {hit.id: hit for hit in map(turns.hit_of, self._rows(reply)) if hit}
        wanted = (
            hit
            for hit in hits.values()
            if hit.conversation_id != query.conversation_id or hit.turn_id not in query.exclude
        )
        return sorted(wanted, key=lambda hit: -hit.score)[: query.limit]

    def facts(self, scope: Scope, include_superseded: bool) -> list[Fact]:
        # Escape dots too, or the id ".." would change the request's path.
        names = (self._service.tenant(), _user(scope))
        tenant, user = (quote(name, safe="").replace(".", "%2E") for name in names)
        found: dict[str, Fact] = {}
        offset = 0
        while True:  # the service may cap a page below our size, so only an empty one is the end
            page = {"limit": _PAGE, "offset": offset}
            rows = self._rows(
                self._service.call("GET", f"/v1/memory/{tenant}/{user}/list", params=page)
            )
            if not rows:
                return list(reversed(found.values()))
            known, offset = len(found), offset + len(rows)
            found.update((fact.id, fact) for fact in map(turns.fact_of, rows) if fact)
            if len(found) == known and offset > 2 * known + _PAGE:
                raise self._service.unexpected("the same page again and again")

    def remember(self, scope: Scope, note: Turn) -> Fact:
        text, *rest = turns.texts(note)
        if rest:
            raise InvalidInput(f"A fact has at most {turns.PART_CHARACTERS:,} characters here.")
        body = {"text": text, "end_user_id": _user(scope), "client_ref": note.id}
        body |= turns.labels(note, None)
        reply = self._service.call("POST", "/memory/add", body, headers=self._as(scope))
        match reply:
            case {"id": id} | {"status": "skipped", "memory_ids": [id, *_]}:
                if fact := turns.fact_of({**body, **reply, "id": id}):
                    return fact
            case {"status": "skipped"}:
                raise Refused("MemorySync found no new, lasting fact in that, and stored nothing.")
            case {"status": "ok"}:
                raise QuotaExceeded(_OVER_THE_LIMIT)
        raise self._service.unexpected("no memory")

    def forget(self, scope: Scope, id: str, conversation_id: str | None) -> bool:
        # Only ids from the user's own list are sent, so nobody else's memory can be named.
        facts = self.facts(scope, True)
        named = [fact for fact in facts if fact.id == id] or [
            fact
            for fact in facts
            if fact.turn_id == id and conversation_id in (None, fact.conversation_id)
        ]
        if len({fact.conversation_id for fact in named}) > 1:
            raise InvalidInput(f"Several conversations have a turn {id!r}. Give conversation_id.")
        self._delete(scope, named)
        return bool(named)

    def erase(self, scope: Scope) -> None:
        self._delete(scope, self.facts(scope, True))

    def status(self) -> dict[str, Any]:
        try:
            self._service.post("query", _SCOPED + seed("health"), {"prompt": "health", "k": 1})
        except BackendError as error:
            return {"problems": [str(error)]}
        return {"tenant": self._service.tenant(), "problems": []}

    def close(self) -> None:
        self._service.close()

    def _add(self, scope: Scope, body: dict[str, Any]) -> str:
        match self._service.post("add_turn", _user(scope), body):
            case {"processing_status": "failed"}:
                raise Refused("MemorySync took the turn, but failed to extract its facts.")
            case {"processing_status": str() as outcome} if outcome != "skipped":
                return outcome
            case {"processing_status": "skipped"} | {"status": "ok"}:
                raise QuotaExceeded(_OVER_THE_LIMIT)
            case {"status": "processing"}:
                return "distilling"
        raise self._service.unexpected("no receipt for the turn")

    def _delete(self, scope: Scope, facts: Sequence[Fact]) -> None:
        if not all(fact.id.isdecimal() for fact in facts):
            raise self._service.unexpected("a memory that has no id to delete it by")
        ids = [int(fact.id) for fact in facts]
        for start in range(0, len(ids), _PAGE):
            body = {"memory_ids": ids[start : start + _PAGE]}
            self._service.call("DELETE", "/memory/forget", body, headers=self._as(scope))
        listed = {fact.id for fact in self.facts(scope, True)} if ids else set()
        if left := listed & {fact.id for fact in facts}:
            raise Refused(f"MemorySync still lists {len(left)} of the memories it was to delete.")

    def _rows(self, reply: Any) -> list[Any]:
        for key in ("memories", "matches", "results", "items"):
            if isinstance(reply, dict) and isinstance(rows := reply.get(key), list):
                return rows
        raise self._service.unexpected("no list of memories")

    def _as(self, scope: Scope) -> dict[str, str]:
        user = _user(scope)
        if not (user.isascii() and user.isprintable() and user == user.strip()):
            raise self.cannot("remember or delete for a user id that no HTTP header can carry")
        return {"X-End-User-ID": user}


def _user(scope: Scope) -> str:
    """Return the user id to send to the service.

    With a tenant, it is a hash of the tenant and the user, because the service deletes by user id
    alone. Without a tenant the id is sent as it is, so that the vendor's tools see the same person.
    An id that looks like one of those hashes is hashed too, so that the two cannot collide.
    """
    if scope.tenant_id is None and not _SCOPED_NAME.fullmatch(scope.user_id):
        return scope.user_id
    return _SCOPED + seed(scope.tenant_id, scope.user_id)

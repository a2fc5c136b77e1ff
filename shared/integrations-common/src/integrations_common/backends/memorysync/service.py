"""MemorySync's HTTP conventions: its headers, its tenant and its two kinds of 429."""

import time
from typing import Any

from integrations_common._runtime.deadlines import seconds_until
from integrations_common._runtime.http import REQUEST_SECONDS, JsonService, Reply
from integrations_common.contract.errors import BackendUnavailable, NotAuthorized, QuotaExceeded

_TENANT_OF_LIMITED_KEYS = "default"
_LONGEST_PAUSE = 3600


class Service(JsonService):
    def __init__(self, base_url: str, key: str, project_id: str | None) -> None:
        headers = {"X-API-Key": key, "User-Agent": "integrations-common"}
        if project_id:
            headers["X-Project-ID"] = project_id
        super().__init__("MemorySync", base_url, headers, secret=key)
        self._tenant: str | None = None

    def tenant(self, timeout: float = REQUEST_SECONDS) -> str:
        """Choose the tenant as the vendor's adapters do, so that both see the same memories."""
        if tenant := self._tenant:
            return tenant
        try:
            projects = self.call("GET", "/org/projects", timeout=timeout)
        except NotAuthorized:  # evaluation keys may not list projects
            projects = [{"tenant_id": _TENANT_OF_LIMITED_KEYS}]
        match projects:
            case [{"tenant_id": str() | int() as found}, *_] if found:
                tenant = self._tenant = str(found)
                return tenant
        raise self.unexpected("no project for this key")

    def post(
        self, route: str, user_id: str, body: dict[str, Any], timeout: float = REQUEST_SECONDS
    ) -> dict[str, Any]:
        """Call a `/v1/memory` route for one user. The tenant's lookup counts towards `timeout`."""
        deadline = time.monotonic() + timeout
        scoped = {"tenant_id": self.tenant(timeout), "user_id": user_id, **body}
        reply = self.call("POST", f"/v1/memory/{route}", scoped, timeout=seconds_until(deadline))
        if not isinstance(reply, dict):
            raise self.unexpected("no JSON object")
        return reply

    def detail(self, reply: Reply) -> str:
        match reply.body:
            # Take only each validation error's message. The rest repeats the input, which must not
            # be logged.
            case {"detail": [*faults]}:
                said = "; ".join(str(f.get("msg")) for f in faults if isinstance(f, dict))
            case _:
                said = super().detail(reply)
        request = reply.headers.get("x-request-id")
        return f"{said} (request {request})" if request else said

    def error(self, reply: Reply, message: str) -> Exception:
        if reply.status == 401:
            # Look the tenant up again. A bad key may have been mistaken for one that is not allowed
            # to list projects.
            self._tenant = None
        match reply.status, reply.body:
            case 429, {"detail": {"error": "limit_exceeded"}}:
                return QuotaExceeded(message, status=429)
            case 429, (
                {"retry_after": int() | float() as wait}
                | {"error": {"retry_after": int() | float() as wait}}
            ) if wait > 0:
                pause = min(wait, _LONGEST_PAUSE)
                return BackendUnavailable(message, status=429, retry_after=pause)
        return super().error(reply, message)

"""What every request passes first: where it came from, its size, and the count of it."""

import time
from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from integrations_common.backends.memwell_http import wire
from integrations_common.contract.limits import REQUEST_BYTES
from integrations_common.engine_support import OnceLog
from memwell.server.admission import Busy
from memwell.server.failures import reply_with
from memwell.server.metrics import Metrics
from memwell.server.pages import refusal

_FORM_BYTES = 64 * 1024
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_GONE = 499  # the caller left before the reply


class Guard:
    """`hosts` are the names that the server answers to; None allows any.

    Pages at `origins` may call the API, but never the inspector, which trusts a cookie.
    """

    def __init__(
        self,
        app: ASGIApp,
        hosts: Collection[str] | None,
        origins: Collection[str],
        metrics: Metrics,
    ) -> None:
        self._app = app
        self._hosts = hosts
        self._origins = origins
        self._metrics = metrics
        self._log = OnceLog()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), _GONE

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            headers = Headers(scope=scope)
            is_inspector = scope["path"].startswith("/inspector")
            self._check_sender(headers, () if is_inspector else self._origins)
            limit = _FORM_BYTES if is_inspector else REQUEST_BYTES
            _check_size(int(headers.get("content-length", 0)), limit)
            await self._app(scope, _limited(receive, limit), reply)
        except ClientDisconnect:
            pass
        except Busy as error:
            self._log.failed("Requests are being refused; see /metrics for how many", error)
            failure = wire.Failure(error=f"{error} Try again.", type="BackendUnavailable")
            await reply_with(503, failure, scope["path"], {"Retry-After": "1"})(
                scope, receive, reply
            )
        except Exception as error:
            if status != _GONE:
                raise
            await refusal(Request(scope), error)(scope, receive, reply)
        finally:
            self._metrics.observe(scope["path"], status, time.perf_counter() - started)

    def _check_sender(self, headers: Headers, origins: Collection[str]) -> None:
        host = headers.get("host", "").lower()
        # A page can point its own name at this address, and is then of the same origin.
        if self._hosts is not None and not _is_served(name_in(host), self._hosts):
            raise HTTPException(403, "This Host is not served. See `memwell serve --allow-host`.")
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        # A link from elsewhere may open a page, and nothing more.
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-dest") != "document"
        )
        if (foreign or embedded) and origin not in origins:
            raise HTTPException(
                403, "A page on another origin is refused. See `memwell serve --allow-origin`."
            )


def name_in(host: str) -> str | None:
    """Return a `Host` header's name or address, without the port."""
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _is_served(name: str | None, hosts: Collection[str]) -> bool:
    """An address is always served: it cannot be rebound, and health probes use one."""
    try:
        return name in hosts or bool(ip_address(name or ""))
    except ValueError:
        return False


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body is too large: the limit is {limit:,} bytes. Split it.")


def _limited(receive: Receive, limit: int) -> Receive:
    """Count a body as it arrives: a chunked one states no length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size, limit)
        return message

    return counting

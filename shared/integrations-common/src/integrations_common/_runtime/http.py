"""JSON over HTTP, with a limit on the whole exchange and our errors for its failures."""

import functools
import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from integrations_common._runtime.fork import ForkAware
from integrations_common._runtime.proxies import transport_for
from integrations_common.contract.errors import (
    BackendError,
    BackendUnavailable,
    ConfigurationError,
    DeadlineExceeded,
    NotAuthorized,
    Refused,
)

REQUEST_SECONDS = 15.0


@dataclass(frozen=True, slots=True)
class Reply:
    """`body` is the decoded JSON, or None if there was none."""

    status: int
    headers: Mapping[str, str]
    body: Any


class _NoCookies(httpx.Cookies):
    """Ignores cookies: looking for them is slow, and users share one client."""

    def extract_cookies(self, response: httpx.Response) -> None:
        return


class _Client(httpx.Client):
    cookies: Any = _NoCookies()  # as an argument, it would be copied into a plain `Cookies`


@functools.lru_cache(maxsize=256)
def _url(base: str, path: str) -> httpx.URL:
    """Parse an address once. Given a `base_url`, httpx parses it twice for each request."""
    root, mark, query = base.partition("?")  # such as Azure's ?api-version=
    return httpx.URL(f"{root.rstrip('/')}/{path.lstrip('/')}{mark}{query}")


def _seconds_to_wait(retry_after: str) -> float | None:
    """Read a Retry-After header, which holds seconds or a date. At most an hour is honoured."""
    try:
        is_date = retry_after[:1].isalpha()
        until = parsedate_to_datetime(retry_after).timestamp() if is_date else None
        return min(max(float(retry_after) if until is None else until - time.time(), 0), 3600)
    except (ValueError, OverflowError):
        return None


class JsonService(ForkAware):
    """One service's client. Subclasses refine `detail` and `error` for its replies.

    It follows no redirect, since that would send the credential somewhere else.
    """

    def __init__(
        self, name: str, base_url: str, headers: Mapping[str, str], secret: str | None = None
    ) -> None:
        try:
            url = httpx.URL(base_url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigurationError(f"The address of {name} must be an http(s):// URL.")
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise ConfigurationError(f"The key for {name} holds a character that no header can.")
        self.name = name
        self._base_url = base_url
        self._headers = {"Accept": "application/json", **headers}
        self._secret = secret
        super().__init__()

    def renew(self) -> None:
        self._client: httpx.Client | None = None
        self._making = threading.Lock()

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = REQUEST_SECONDS,
    ) -> Any:
        """Return the reply's JSON, or None for an empty reply. Anything but 2xx raises."""
        deadline = time.monotonic() + timeout
        with self._stream(
            method, path, timeout, json=body, params=params, headers=headers
        ) as reply:
            return self._decode(self._read(reply, deadline) or b"null", reply.status_code)

    def lines(self, method: str, path: str, body: Any = None) -> Iterator[Any]:
        """Yield each line of a JSON Lines reply, which may take as long as it keeps coming."""
        with self._stream(method, path, REQUEST_SECONDS, json=body) as reply:
            rest = bytearray()
            for chunk in reply.iter_bytes():
                rest += chunk
                if b"\n" in chunk:
                    *whole, rest = rest.split(b"\n")
                    yield from (self._decode(line, reply.status_code) for line in whole if line)
            if rest:
                yield self._decode(rest, reply.status_code)

    def unexpected(self, what: str) -> BackendUnavailable:
        return BackendUnavailable(f"{self.name} answered HTTP 2xx, but with {what}.")

    def detail(self, reply: Reply) -> str:
        """Return the service's own words for a failure."""
        # Gemini's OpenAI-compatible routes wrap the error in a list.
        body = reply.body[0] if isinstance(reply.body, list) and reply.body else reply.body
        body = body if isinstance(body, dict) else {}
        found = body.get("detail") or body.get("error") or ""
        return str(found.get("message", "") if isinstance(found, dict) else found)

    def error(self, reply: Reply, message: str) -> Exception:
        """Return the error for a failed reply.

        It is `Refused`, and so not retried, only if the request itself was at fault.
        """
        status = reply.status
        kind: type[BackendError] = NotAuthorized if status in (401, 403) else Refused
        if status in (404, 405, 408, 425, 429) or not 400 <= status < 500:
            pause = _seconds_to_wait(reply.headers.get("retry-after", ""))
            return BackendUnavailable(message, status=status, retry_after=pause)
        return kind(message, status=status)

    @contextmanager
    def _stream(
        self, method: str, path: str, timeout: float, **request: Any
    ) -> Iterator[httpx.Response]:
        deadline = time.monotonic() + timeout
        url = _url(self._base_url, path)
        with self._making:  # a burst of first calls would otherwise each load the certificates
            client = self._client or _Client(headers=self._headers, transport=transport_for(url))
            self._client = client
        try:
            with client.stream(method, url, timeout=max(timeout, 0.01), **request) as response:
                if not response.is_success:
                    raise self._failure(response, self._read(response, deadline))
                yield response
        except httpx.TimeoutException:
            raise DeadlineExceeded(f"{self.name} did not answer within {timeout:.1f} s.") from None
        except httpx.HTTPError as error:
            raise BackendUnavailable(self._safe(f"{self.name} is unreachable: {error}")) from None

    def _read(self, response: httpx.Response, deadline: float) -> bytearray:
        content = bytearray()
        # httpx's timeout applies to each read, so a reply that trickles in would never time out.
        for chunk in response.iter_bytes():
            content += chunk
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("The whole reply took too long.")
        return content

    def _decode(self, content: bytes | bytearray, status: int) -> Any:
        try:
            return json.loads(content)
        except ValueError:
            message = f"{self.name} answered HTTP {status}, but not with JSON."
            raise BackendUnavailable(message, status=status) from None

    def _failure(self, response: httpx.Response, content: bytearray) -> Exception:
        body = None
        with suppress(ValueError):
            body = json.loads(content)
        reply = Reply(response.status_code, response.headers, body)
        detail = self._safe(self.detail(reply))[:300]
        return self.error(reply, f"{self.name} answered HTTP {reply.status}. {detail}".strip())

    def _safe(self, message: str) -> str:
        return message.replace(self._secret, "[REDACTED]") if self._secret else message

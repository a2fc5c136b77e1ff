"""The tools over streamable HTTP. No session is kept, so any worker can answer any request."""

from contextvars import ContextVar
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from integrations_common import Backend
from integrations_common.contract.limits import REQUEST_BYTES
from memwell.mcp.server import SEARCH_SECONDS, Run, Work, server_on

__all__ = ["SEARCH_SECONDS", "HttpTools", "ToolError", "Work"]

_run: ContextVar[Run] = ContextVar("memwell_mcp_run")


class HttpTools:
    """One set of tools for all callers. Each request brings its own way to its memory."""

    def __init__(self, backend: Backend) -> None:
        server = server_on(backend, _run_for_caller)
        server.streamable_http_app()  # the SDK's only public way to the server inside it
        self._server = server.session_manager.app

    async def answer(self, run: Run, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request, whose token, host and origin have been checked."""
        # A manager for this request alone: its tasks inherit `_run`, and end with the request.
        manager = StreamableHTTPSessionManager(
            self._server, json_response=True, stateless=True, max_request_body_size=REQUEST_BYTES
        )
        before = _run.set(run)
        try:
            async with manager.run():
                await manager.handle_request(scope, receive, send)
        finally:
            _run.reset(before)


async def _run_for_caller(name: str, work: Work) -> Any:
    return await _run.get()(name, work)

"""Turning errors into replies."""

from collections.abc import Mapping

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from integrations_common.backends.memwell_http import wire
from integrations_common.contract import errors
from integrations_common.engine_support import faults, storable

_NAMES = {400: "InvalidInput", 401: "NotAuthorized", 403: "NotAuthorized", 413: "InvalidInput"}
# The cause itself may name a file or a database, so only the server's log has it.
_OUTAGES: tuple[tuple[type[Exception], str], ...] = (
    (errors.Deferred, "The server's embedding model is not ready yet."),
    (errors.DeadlineExceeded, "The server ran out of time."),
    (errors.BackendUnavailable, "The server cannot use its store right now."),
)
_RPC_INVALID, _RPC_INTERNAL = -32600, -32603
_SHOWN_MISTAKES = 3
_LISTED_MISTAKES = 1000  # pydantic lists all or none, and listing takes time


def explain(error: Exception) -> tuple[int, wire.Failure]:
    """Return the status and the words for an error, and log it if it is not the caller's fault."""
    status, kind, message = _classify(error)
    if status >= 500:
        faults.report("A request failed", error)
    return status, wire.Failure(error=storable(message), type=kind)


def reply_to(error: Exception, path: str) -> Response:
    headers = error.headers if isinstance(error, HTTPException) else None
    return reply_with(*explain(error), path, headers)


def reply_with(
    status: int, failure: wire.Failure, path: str, headers: Mapping[str, str] | None
) -> Response:
    """An MCP client shows an error's words only if they come as JSON-RPC."""
    if path != "/mcp":
        return JSONResponse(failure.model_dump(), status, headers)
    error = {"code": _RPC_INTERNAL if status >= 500 else _RPC_INVALID, "message": failure.error}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)


def _classify(error: Exception) -> tuple[int, str, str]:
    if isinstance(error, HTTPException):
        return error.status_code, _NAMES.get(error.status_code, "BackendError"), error.detail
    if isinstance(error, errors.NotFound):
        return 404, "NotFound", str(error)
    if isinstance(error, errors.InvalidInput):
        return 400, "InvalidInput", str(error)
    if isinstance(error, errors.Erased):
        return 409, "Erased", str(error)
    if isinstance(error, errors.Unsupported):
        return 501, "Unsupported", str(error)
    for kind, message in _OUTAGES:
        if isinstance(error, kind):
            return 503, kind.__name__, f"{message} Try again; its log has the cause."
    return 500, "BackendUnavailable", "The server failed. Its log has the cause."


def mistakes_in(error: ValidationError) -> str:
    """Name the first few wrong fields, without quoting what they held."""
    if error.error_count() > _LISTED_MISTAKES:
        return f"The body has {error.error_count():,} wrong or unknown fields."
    found = error.errors(include_url=False, include_context=False, include_input=False)
    return "; ".join(
        f"{'.'.join(map(str, each['loc']))[:100] or 'The body'}: {each['msg'][:200]}"
        for each in found[:_SHOWN_MISTAKES]
    )

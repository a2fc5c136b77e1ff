"""`/mcp`: the MCP tools, behind the same tokens and in the same lanes as the API."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from integrations_common import InvalidInput, Memory, MemwellError, Unsupported
from integrations_common.contract.moments import Moment, made_at
from integrations_common.engine_support import deadlines
from memwell.server.access import Access, bearer_digest
from memwell.server.admission import Busy
from memwell.server.failures import explain
from memwell.server.lanes import Lanes

if TYPE_CHECKING:
    from memwell.mcp.http import HttpTools, Work

HEADERS = ("Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name")
"""What a client in a page must be allowed to send."""

_SINGLE_PARAMETERS = ("user_id", "tenant_id", "namespace")
_LANE_LIKE = {
    "get_context": "/v1/context",
    "search_memory": "/v1/recall",
    "store_memory": "/v1/remember",
}


def install(app: FastAPI, access: Access, lanes: Lanes) -> None:
    # There is no GET, which tells a client that the server opens no stream of its own.
    app.router.routes.append(Route("/mcp", _Endpoint(access, lanes), methods=["POST"]))


class _Endpoint:
    def __init__(self, access: Access, lanes: Lanes) -> None:
        self._access = access
        self._lanes = lanes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, arrived = Request(scope, receive), Moment.now()
        digest = bearer_digest(request)
        admit = partial(self._admit, digest, request.query_params)
        caller = (digest, request.query_params.get("user_id"))
        memory, tools = await self._lanes.choose("/mcp", None)[0].run(caller, admit)
        # Read here, so that a body past the limit is refused as on any other route.
        body: list[Message] = [{"type": "http.request", "body": await request.body()}]

        async def replay() -> Message:
            return body.pop() if body else await receive()

        await tools.answer(partial(self._run, memory, arrived), scope, replay, send)

    def _admit(self, digest: str, query: QueryParams) -> tuple[Memory, "HttpTools"]:
        token = self._access.token(digest)
        for name in query:  # a mistyped `namespace` must not open all of the user's memory
            if name != "shared" and (name not in _SINGLE_PARAMETERS or query.getlist(name)[1:]):
                raise InvalidInput(
                    "/mcp takes `shared`, and at most one each of `user_id`, `tenant_id` and "
                    f"`namespace`; got {name[:100]!r}."
                )
        user_id, tenant_id, namespace = map(query.get, _SINGLE_PARAMETERS)
        memory = self._access.memory(token, user_id, tenant_id, namespace, query.getlist("shared"))
        return memory, self._tools

    @cached_property
    def _tools(self) -> "HttpTools":
        """The SDK is imported on first use, since it is optional and slow to load."""
        try:
            from memwell.mcp.http import HttpTools
        except ImportError:
            raise Unsupported(
                "This server lacks the extra `mcp`. From a clone of memwell, run: "
                "uv pip install './packages/memwell[server,mcp]'"
            ) from None
        return HttpTools(self._access.engine)

    async def _run(self, memory: Memory, arrived: Moment, name: str, work: "Work") -> Any:
        from memwell.mcp.http import SEARCH_SECONDS, ToolError

        memory.recall_timeout = SEARCH_SECONDS
        path = _LANE_LIKE.get(name, "/mcp")
        lane, seconds = self._lanes.choose(path, {"timeout": SEARCH_SECONDS})

        def call() -> Any:
            deadline = None if seconds is None else deadlines.after(seconds)
            with deadlines.WaitsEndAt(deadline), made_at(arrived):
                return work(memory)

        try:
            return await lane.run(memory.scope, call, seconds)
        except Busy as error:
            raise ToolError(f"{error} Try again.") from error
        except MemwellError as error:  # an outage's own words may name a file or a database
            raise ToolError(explain(error)[1].error) from error

"""Serving plain functions of a `Memory` and a request body.

Checking the token, validating the body, the work and the reply take one trip to a thread together.
FastAPI's own way takes three trips, and reads a large body before it knows who sent it.
"""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, get_type_hints

from fastapi import FastAPI
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from integrations_common.backends.memwell_http import wire
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.moments import Moment, made_at
from integrations_common.engine_support import deadlines
from memwell.server.access import Access, bearer_digest
from memwell.server.examples import BODIES
from memwell.server.failures import mistakes_in
from memwell.server.lanes import Lanes
from memwell.store.tokens import Token

Handler = TypeVar("Handler", bound=Callable[[Any, Any], BaseModel | Response])

SCHEMAS = "#/components/schemas/{model}"


def _json(model: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": SCHEMAS.format(model=model.__name__)}}}


BEARER: dict[str, Any] = {"security": [{"token": []}]}
FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": _json(wire.Failure)}
    for status, meaning in {
        400: "The request is malformed, or past a limit.",
        401: "The token is missing, unknown or revoked.",
        403: "The token may not do this, or the request came from another origin.",
        404: "There is no fact with that id.",
        413: "The body is over 16 MB.",
        503: "The store is unavailable, or the server is full. Safe to retry.",
    }.items()
}
_SMALL_BODY = 64 * 1024
_SERVICE = f"memwell_{wire.account_of(None)}"


class _Direct(APIRoute):
    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint  # it takes the request as it is, so there is nothing to solve


@dataclass(frozen=True, slots=True)
class Routes:
    """A group of POST routes. `open` gives the `Memory` or the `Admin` that a request may use."""

    tag: str
    open: Callable[[Access, Token, Any], object]
    handlers: dict[str, Callable[[Any, Any], BaseModel | Response]] = field(default_factory=dict)

    def post(self, path: str) -> Callable[[Handler], Handler]:
        """Serve `handler(memory, body)`. Its annotations and docstring make the API docs."""

        def register(handler: Handler) -> Handler:
            self.handlers[path] = handler
            return handler

        return register

    def bodies(self) -> list[type[BaseModel]]:
        return [get_type_hints(handler)["body"] for handler in self.handlers.values()]

    def install(self, app: FastAPI, access: Access, lanes: Lanes) -> None:
        for (path, handler), model in zip(self.handlers.items(), self.bodies(), strict=True):
            reply = get_type_hints(handler)["return"]
            streams = issubclass(reply, Response)
            content = _json(model)
            content["application/json"]["example"] = BODIES[path]
            app.router.add_api_route(
                path,
                self._endpoint(access, lanes, path, model),
                methods=["POST"],
                route_class_override=_Direct,
                name=handler.__name__,
                operation_id=handler.__name__,
                description=handler.__doc__,
                tags=[self.tag],
                response_model=None if streams else reply,
                response_class=reply if streams else JSONResponse,
                responses=FAILURES,
                openapi_extra=BEARER | {"requestBody": {"required": True, "content": content}},
            )

    def _endpoint(
        self, access: Access, lanes: Lanes, path: str, model: type[BaseModel]
    ) -> Callable[..., Any]:
        def answer(digest: str, data: Any, seconds: float | None, arrived: Moment) -> Response:
            deadline = None if seconds is None else deadlines.after(seconds)
            # An erase that comes while a write waits in its lane outranks that write.
            with deadlines.WaitsEndAt(deadline), made_at(arrived):
                token = access.token(digest)
                body = _validate(model, data)
                reply = self.handlers[path](self.open(access, token, body), body)
            if isinstance(reply, Response):
                return reply
            text = reply.model_dump_json(include=reply.model_fields_set)
            return Response(text, media_type="application/json")

        async def endpoint(request: Request) -> Response:
            digest, arrived = bearer_digest(request), Moment.now()
            size = request.headers.get("content-length")
            if size is None or int(size) > _SMALL_BODY:  # a stranger's large body is never read
                await lanes.uploads.run(digest, partial(access.token, digest))
                data = await lanes.uploads.run(digest, partial(_decode, await request.body()))
            else:
                data = _decode(await request.body())
            lane, seconds = lanes.choose(path, data)
            user = _user_of(request, digest, data)
            return await lane.run(user, partial(answer, digest, data, seconds, arrived), seconds)

        return endpoint


def _user_of(request: Request, digest: str, data: Any) -> Hashable:
    """Tell users apart before the token is looked up. A token's text says if it is a service's."""
    secret = request.headers["authorization"].partition(" ")[2].strip()
    if secret.startswith(_SERVICE) and isinstance(data, dict):
        named = (data.get("user_id"), data.get("tenant_id"))
        return digest, *(name if isinstance(name, str) else None for name in named)
    return digest


def _decode(content: bytes) -> Any:
    """Return the JSON, or an error for `_validate` to raise once the token has been checked."""
    try:
        # Not pydantic's parser: it refuses half an emoji, which JavaScript sends and we can store.
        return json.loads(content or b"{}")
    except (ValueError, RecursionError) as error:
        return InvalidInput(f"The body is not valid JSON: {error}")


def _validate(model: type[BaseModel], data: Any) -> BaseModel:
    if isinstance(data, InvalidInput):
        raise data
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InvalidInput(mistakes_in(error)) from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The body cannot be read: {error}") from None

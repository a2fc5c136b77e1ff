"""Putting the server together."""

from collections.abc import Collection
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response

from integrations_common.backends.memwell_http import wire
from memwell.engine.backend import Engine
from memwell.server import administration, api, inspector, mcp_route, pages, status
from memwell.server.access import Access
from memwell.server.gateway import routes as gateway
from memwell.server.guard import Guard
from memwell.server.lanes import Lanes
from memwell.server.metrics import Metrics
from memwell.server.routes import SCHEMAS

LOCAL_NAMES = ("localhost",)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add what FastAPI cannot see: our routes check tokens and read bodies themselves."""
        spec = super().openapi()
        if "securitySchemes" in spec["components"]:  # FastAPI kept the last one
            return spec
        bodies: list[type[BaseModel]] = [
            wire.Failure,
            *api.routes.bodies(),
            *administration.routes.bodies(),
            *gateway.routes.bodies(),
        ]
        _, found = models_json_schema([(b, "validation") for b in bodies], ref_template=SCHEMAS)
        spec["components"]["schemas"] |= found["$defs"]
        spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return spec


def create_app(
    engine: Engine,
    *,
    hosts: Collection[str] | None = LOCAL_NAMES,
    origins: Collection[str] = (),
    redact: bool = True,
) -> FastAPI:
    """Return the ASGI app.

    `hosts` are the names that it answers to; None allows any. Pages at `origins` may call the API.
    """
    # FastAPI's own docs pages run scripts from a CDN, which must not share the inspector's origin.
    app = _App(
        title="memwell",
        summary="Long-term memory for agents.",
        version=version("memwell"),
        docs_url=None,
        redoc_url=None,
        exception_handlers={HTTPException: _refuse},
    )
    access, metrics = Access(engine, redact), Metrics()
    lanes = Lanes(remote=engine.remote)
    api.routes.install(app, access, lanes)
    administration.routes.install(app, access, lanes)
    gateway.routes.install(app, access, lanes)
    mcp_route.install(app, access, lanes)
    status.install(app, access, metrics, lanes)
    inspector.install(app, access)
    pages.install(app)
    metrics.routes.update(getattr(route, "path", "") for route in app.routes)
    app.add_middleware(Guard, hosts=hosts, origins=origins, metrics=metrics)
    if origins:  # added last, so it is outermost, and a page can read the guard's errors too
        app.add_middleware(
            CORSMiddleware,
            allow_origins=list(origins),
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", *mcp_route.HEADERS],
            expose_headers=["Retry-After"],
        )
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    return pages.refusal(request, error)

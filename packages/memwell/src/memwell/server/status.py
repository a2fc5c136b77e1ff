"""Routes about the server itself. They hold no memories, and all but `/v1/token` are open."""

import asyncio
import time
from typing import Literal

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from integrations_common.backends.memwell_http import wire
from integrations_common.contract.errors import BackendUnavailable
from integrations_common.engine_support import Pool, deadlines, threaded
from memwell.server.access import Access, bearer_digest
from memwell.server.lanes import Lanes
from memwell.server.metrics import Metrics
from memwell.server.routes import BEARER, FAILURES
from memwell.store import tokens

_PROBE_SECONDS = 1.5  # TDAM's clients give a health check 2


class Stores(BaseModel):
    vectorStore: bool
    embeddingService: bool


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    version: str
    uptime: int
    stores: Stores


def install(app: FastAPI, access: Access, metrics: Metrics, lanes: Lanes) -> None:
    started = time.monotonic()
    probes = Pool("memwell-health", 2)

    def probe() -> None:
        with deadlines.WaitsEndAt(deadlines.after(_PROBE_SECONDS)):
            tokens.find(access.engine.db, "")

    @app.get("/health", tags=["Server"], operation_id="health")
    async def health() -> Health:
        """Say whether the database answers, in TDAM's shape. The status code is always 200."""
        try:
            await asyncio.wait_for(asyncio.wrap_future(probes.submit(probe)), _PROBE_SECONDS)
            up = True
        except (BackendUnavailable, TimeoutError):
            up = False
        return Health(
            status="ok" if up else "degraded",
            version=app.version,
            uptime=int(time.monotonic() - started),
            stores=Stores(vectorStore=up, embeddingService=access.engine.model_ready),
        )

    @app.get("/ready", tags=["Server"], operation_id="ready", responses={503: {"model": Health}})
    async def ready(response: Response) -> Health:
        """For a load balancer: 503 while the database does not answer or the server is full."""
        found = await health()
        if lanes.are_full:
            found.status = "degraded"
        response.status_code = 200 if found.status == "ok" else 503
        return found

    @app.get("/metrics", tags=["Server"], operation_id="metrics", response_class=PlainTextResponse)
    def prometheus() -> Response:
        """Get counts and times of requests, for Prometheus."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get(
        "/v1/token", tags=["Server"], operation_id="token", responses=FAILURES, openapi_extra=BEARER
    )
    async def token(request: Request) -> wire.TokenInfo:
        """Check a token, and say whose it is."""
        found = await threaded(access.token)(bearer_digest(request))
        scope = found.scope
        user_id, tenant_id = (scope.user_id, scope.tenant_id) if scope else (None, None)
        return wire.TokenInfo(id=found.id, user_id=user_id, tenant_id=tenant_id)

"""The inspector: pages on which a person reads and corrects memory.

Every page lies directly in `/inspector/` and links relatively, so a proxy may add a path prefix.
"""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response

from integrations_common.engine_support import threaded
from memwell.server.access import Access
from memwell.server.inspector import correcting, deleting, people, reading
from memwell.server.inspector.signing import Gate, Handler
from memwell.server.inspector.visit import Form, Visit
from memwell.server.sessions import Sessions


def install(app: FastAPI, access: Access) -> None:
    gate = Gate(access, Sessions(access.engine.db))
    pages: dict[tuple[str, str], Callable[[Visit], Response]] = {
        ("GET", ""): reading.overview,
        ("GET", "sign-in"): Visit.go,  # the address that a refused token leaves in the browser
        ("GET", "facts"): reading.facts,
        ("GET", "fact"): reading.fact,
        ("GET", "conversations"): reading.conversations,
        ("GET", "conversation"): reading.conversation,
        ("GET", "scenes"): reading.scenes,
        ("GET", "scene"): reading.scene,
        ("GET", "recall"): reading.recall,
        ("POST", "add"): correcting.add,
        ("POST", "correct"): correcting.correct,
        ("GET", "forget"): deleting.ask,
        ("POST", "forget"): deleting.forget,
        ("GET", "users"): people.users,
        ("GET", "data"): people.data,
        ("GET", "export"): people.export,
        ("POST", "erase"): people.erase,
    }
    handlers: dict[tuple[str, str], Handler] = {
        **{where: gate.guarding(page) for where, page in pages.items()},
        ("POST", "sign-in"): gate.sign_in,
        ("POST", "sign-out"): gate.sign_out,
    }
    for (method, name), handler in handlers.items():
        app.add_route(f"/inspector/{name}", _endpoint(handler), [method], include_in_schema=False)


def _endpoint(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        form: Form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        return await threaded(handler)(request, form)

    return endpoint

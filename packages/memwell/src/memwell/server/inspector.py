"""The inspector's routes: signing in, one user's page, and forgetting."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from integrations_common import Memory
from integrations_common.contract.errors import MemwellError
from integrations_common.engine_support import threaded
from memwell.server.access import Access
from memwell.server.failures import explain
from memwell.server.overview import overview
from memwell.server.pages import render
from memwell.server.sessions import SESSION_SECONDS, Session, Sessions
from memwell.store import tokens
from memwell.store.tokens import Token

Form = dict[str, str]

_COOKIE = "memwell_session"
_VIEW = ("user", "tenant", "q", "page")


def install(app: FastAPI, access: Access) -> None:
    inspector = _Inspector(access, Sessions(access.engine.db))
    for method, path, handler in (
        ("GET", "/inspector/", inspector.show),
        ("POST", "/inspector/sign-in", inspector.sign_in),
        ("POST", "/inspector/sign-out", inspector.sign_out),
        ("POST", "/inspector/forget", inspector.forget),
    ):
        app.add_route(path, _page(handler), [method], include_in_schema=False)


@dataclass(frozen=True, slots=True)
class _Inspector:
    access: Access
    sessions: Sessions

    def sign_in(self, request: Request, form: Form) -> Response:
        digest = tokens.digest_of(form.get("token", "").strip())
        self.access.token(digest)
        response = RedirectResponse("./", 303)
        # With no path, the browser keeps it to the inspector's folder, under any prefix.
        response.set_cookie(
            _COOKIE,
            self.sessions.start(digest),
            max_age=SESSION_SECONDS,
            path=None,
            secure=request.headers.get("origin", str(request.url)).startswith("https:"),
            httponly=True,
            samesite="strict",
        )
        return response

    def sign_out(self, request: Request, form: Form) -> Response:
        self._signed_in(request, form)
        self.sessions.end(request.cookies[_COOKIE])
        return RedirectResponse("./", 303)

    def show(self, request: Request, form: Form) -> Response:
        session, token = self._signed_in(request, form)
        view = _view(request)
        memory = self._memory(token, view) if token.scope or "user" in view else None
        page = view.get("page", "")
        number = int(page) if page.isdecimal() and len(page) < 10 else 1
        return render(
            "inspector.html",
            root="../",
            csrf=session.csrf,
            token=token,
            view=view,
            link=lambda **changes: f"?{urlencode(view | changes)}",
            scope=memory and memory.scope,
            found=memory and overview(memory, view.get("q", ""), number),
            forgotten=request.query_params.get("forgotten"),
        )

    def forget(self, request: Request, form: Form) -> Response:
        _, token = self._signed_in(request, form)
        view = _view(request)
        found = self._memory(token, view).forget(form.get("id", ""))
        outcome = {"forgotten": "yes" if found else "no"}
        return RedirectResponse(f"./?{urlencode(view | outcome)}", 303)

    def _memory(self, token: Token, view: Form) -> Memory:
        return self.access.memory(token, view.get("user"), view.get("tenant"))

    def _signed_in(self, request: Request, form: Form) -> tuple[Session, Token]:
        session = self.sessions.find(request.cookies.get(_COOKIE, ""))
        if session is None:
            raise HTTPException(401, "")
        token = self.access.token(session.digest)
        sent = form.get("csrf", "").encode()
        if request.method == "POST" and not secrets.compare_digest(sent, session.csrf.encode()):
            raise HTTPException(403, "That form is out of date, or was not ours. Nothing changed.")
        return session, token


def _view(request: Request) -> Form:
    return {name: value for name in _VIEW if (value := request.query_params.get(name))}


def _page(handler: Callable[[Request, Form], Response]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        try:
            return await threaded(handler)(request, form)
        except (HTTPException, MemwellError) as error:
            status, failure = explain(error)
            name = "sign_in.html" if status == 401 else "problem.html"
            return render(name, status, root="../", problem=failure.error)

    return endpoint

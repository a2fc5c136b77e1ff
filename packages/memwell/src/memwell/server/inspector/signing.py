"""Signing in and out, and checking the sign-in before each page."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from memwell.server.access import Access
from memwell.server.inspector.visit import Form, Visit, address_of
from memwell.server.pages import render
from memwell.server.sessions import Session, Sessions
from memwell.store import tokens

Handler = Callable[[Request, Form], Response]

_COOKIE = "memwell_session"
_COOKIE_SECONDS = 30 * 86400  # longer than the sign-in, so that a page can say that it has ended
_OUR_PAGE = re.compile(r"\./[a-z]*(\?[!-~]*)?")


@dataclass(frozen=True, slots=True)
class Gate:
    access: Access
    sessions: Sessions

    def sign_in(self, request: Request, form: Form) -> Response:
        digest = tokens.digest_of(form.get("token", "").strip())
        try:
            self.access.token(digest)
        except HTTPException as error:
            return _sign_in_page(request, form, error.detail)
        response = RedirectResponse(_way_back(request, form), 303)
        # With no path, the browser keeps the cookie to the inspector's folder, under any prefix.
        response.set_cookie(
            _COOKIE,
            self.sessions.start(digest),
            max_age=_COOKIE_SECONDS,
            path=None,
            secure=request.headers.get("origin", str(request.url)).startswith("https:"),
            httponly=True,
            samesite="strict",
        )
        return response

    def sign_out(self, request: Request, form: Form) -> Response:
        cookie = request.cookies.get(_COOKIE, "")
        if session := self.sessions.find(cookie):
            _check_form(session, form)
            self.sessions.end(cookie)
        response = RedirectResponse("./", 303)
        response.set_cookie(_COOKIE, "", max_age=0, path=None, httponly=True, samesite="strict")
        return response

    def guarding(self, page: Callable[[Visit], Response]) -> Handler:
        """Return a handler that shows `page` to those who are signed in."""

        def handler(request: Request, form: Form) -> Response:
            cookie, changes = request.cookies.get(_COOKIE, ""), request.method == "POST"
            ended = "Your sign-in has ended" + (", so nothing was changed." if changes else ".")
            if not (session := self.sessions.find(cookie)):
                return _sign_in_page(request, form, ended if cookie or changes else "")
            try:
                token = self.access.token(session.digest)
            except HTTPException as error:
                return _sign_in_page(request, form, f"{ended} {error.detail}")
            if changes:
                _check_form(session, form)
            return page(Visit(self.access, token, session.csrf, request, form))

        return handler


def _check_form(session: Session, form: Form) -> None:
    if not secrets.compare_digest(form.get("csrf", "").encode(), session.csrf.encode()):
        raise HTTPException(403, "That form is out of date, or was not ours. Nothing changed.")


def _sign_in_page(request: Request, form: Form, problem: str) -> Response:
    return render("sign_in.html", 401, root="../", problem=problem, back=_way_back(request, form))


def _way_back(request: Request, form: Form) -> str:
    """Return the page that the person was on. Each form names its page in the field `back`."""
    page = form.get("back", "") if request.method == "POST" else address_of(request)
    return page if _OUR_PAGE.fullmatch(page) else "./"

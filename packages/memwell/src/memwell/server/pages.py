"""Rendering pages. They run no script and load nothing from elsewhere."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from integrations_common.prompt.excerpts import excerpt
from integrations_common.prompt.notes import voice
from memwell.server.examples import curl
from memwell.server.failures import explain, reply_to

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    # With `no-referrer`, a browser would send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
}
_ROUTER_PROBLEMS = {
    "Not Found": "There is no such page.",
    "Method Not Allowed": "This address cannot be opened by itself.",
}

_templates = Environment(
    loader=PackageLoader("memwell.server"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(excerpt=excerpt, voice=voice)


def render(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(name).render(values), status, _HEADERS)


def refusal(request: Request, error: Exception) -> Response:
    """Explain an error: with a page to a person, and in JSON to a program."""
    path = request.scope["path"]
    opened = request.method == "GET" and "text/html" in request.headers.get("accept", "")
    if not opened and not path.startswith("/inspector"):
        return reply_to(error, path)
    status, failure = explain(error)
    problem = _ROUTER_PROBLEMS.get(failure.error, failure.error)
    return render("problem.html", status, root="../" * (path.count("/") - 1), problem=problem)


def install(app: FastAPI) -> None:
    """Add the pages that need no token. Links are relative, so a proxy may add a prefix."""

    @app.get("/", include_in_schema=False)
    @app.get("/inspector", include_in_schema=False)
    def home() -> Response:
        return RedirectResponse("inspector/")

    @app.get("/style.css", include_in_schema=False)
    def style() -> Response:
        return Response(_templates.get_template("style.css").render(), media_type="text/css")

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return render("docs.html", root="", spec=app.openapi(), type_of=_type_of, curl=curl)


def _type_of(schema: Mapping[str, Any]) -> str:
    """Name a JSON schema's type in a few words."""
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "anyOf" in schema:
        return " | ".join(map(_type_of, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(f'"{value}"' for value in schema["enum"])
    if "items" in schema:
        return f"{_type_of(schema['items'])}[]"
    return str(schema.get("format") or schema.get("type", "any"))

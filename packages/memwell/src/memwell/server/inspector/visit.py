"""One request of a person who is signed in: whose memory it is about, and how to answer."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from integrations_common import Memory
from integrations_common.contract.errors import DeadlineExceeded
from memwell.engine.backend import Engine
from memwell.server.access import Access
from memwell.server.pages import render
from memwell.store import users
from memwell.store.tokens import Token

T = TypeVar("T")
Form = dict[str, str]

PAGE_SIZE = 50
_RECALL_SECONDS = 10.0  # a person would rather wait than see less than an agent gets
_SETTLE_SECONDS = 5.0
_NOTICES = {
    "add": "The fact is stored.",
    "edit": "The fact has its new wording.",
    "pin": "The fact is pinned: it is always in the persona.",
    "unpin": "The fact is kept out of the persona.",
    "reinstate": "The fact holds again.",
    "forget": "Deleted.",
    "gone": "Deleted already. Nothing more was changed.",
    "changed": "Nothing was deleted, because the memory changed meanwhile. Check this again.",
    "erase": "The user's memory is erased.",
}

_changing: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
_finding_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    count: int
    total: int


@dataclass(frozen=True)
class Visit:
    access: Access
    token: Token
    csrf: str
    request: Request
    form: Form

    @property
    def engine(self) -> Engine:
        return self.access.engine

    @property
    def owner(self) -> str:
        return users.owner_of(self.memory.scope)

    @property
    def here(self) -> str:
        return address_of(self.request)

    @property
    def given(self) -> set[str]:
        """The names of the address's values that are not empty."""
        return {name for name in self.request.query_params if self.get(name)}

    @cached_property
    def memory(self) -> Memory:
        """The memory that the address names, or else the token's own."""
        shared = [name.strip() for name in (self.get("shared") or "").split(",") if name.strip()]
        named = (self.get("user"), self.get("tenant"), self.get("namespace"))
        memory = self.access.memory(self.token, *named, shared)
        memory.recall_timeout = _RECALL_SECONDS
        return memory

    def require_user(self) -> None:
        """Keep an operator from taking a mistyped user for one with no memories."""
        owner = self.owner
        with self.engine.db.read() as tx:
            if self.token.scope is None and users.find(tx, owner) is None:
                raise HTTPException(404, "There is no such user.")

    def get(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    def number(self, name: str, default: int) -> int:
        text = self.get(name) or ""
        return int(text) if text.isdecimal() and len(text) < 10 else default

    def paged(self, items: Sequence[T]) -> Page[T]:
        count = max(1, -(-len(items) // PAGE_SIZE))
        number = min(max(self.number("page", 1), 1), count)
        return Page(items[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, count, len(items))

    def link(self, page: str = "", /, **values: object) -> str:
        """Return the address of a page about the same user."""
        return _address(page, {"user": self.get("user"), "tenant": self.get("tenant")} | values)

    def again(self, **changes: object) -> str:
        """Return the address of this page, with some values changed."""
        return address_of(self.request, **changes)

    def show(self, template: str, status: int = 200, **values: Any) -> Response:
        """Render a page about one user."""
        self.require_user()
        waiting = self.engine.pending(self.memory.scope)
        return self.render(template, status, scope=self.memory.scope, waiting=waiting, **values)

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        notice = _NOTICES.get(self.get("done") or "")
        return render(template, status, root="../", visit=self, notice=notice, **values)

    def go(self, page: str = "", /, **values: object) -> Response:
        return RedirectResponse(self.link(page, **values), 303)

    @contextmanager
    def changing(self) -> Iterator[Memory]:
        """Make one change of a user's at a time, so that a double click finds the first one done.

        It then waits a little for background work, so that the next page shows the outcome.
        """
        with _finding_lock:
            lock = _changing.setdefault(self.owner, threading.Lock())
        if not lock.acquire(timeout=6 * _SETTLE_SECONDS):
            raise DeadlineExceeded("An earlier change of this user's has not finished.")
        try:
            yield self.memory
        finally:
            lock.release()
        with suppress(DeadlineExceeded):
            self.memory.flush(_SETTLE_SECONDS)


def address_of(request: Request, **changes: object) -> str:
    """Return a request's address from inside the inspector's folder, without its notice."""
    page = request.scope["path"].rpartition("/")[2]
    return _address(page, {**request.query_params, "done": None, **changes})


def _address(page: str, values: dict[str, object]) -> str:
    query = urlencode({name: value for name, value in values.items() if value not in (None, "")})
    return f"./{page}?{query}" if query else f"./{page}"

"""Keeping a write that was made before an erase from being stored after it, over HTTP.

A request can be under way for any length of time, so it cannot carry its own age. It names the
user's last erasure that it knows it came after, and the server refuses it if there was another.
The client then asks how long ago that was, and either drops the write or sends it again.
"""

from collections.abc import Callable
from typing import TypeVar

from integrations_common.backends.memwell_http import wire
from integrations_common.contract.errors import BackendUnavailable, Erased
from integrations_common.contract.moments import Moment, check_made_after
from integrations_common.contract.types import Scope

T = TypeVar("T")

_TRIES = 5
_REMEMBERED_USERS = 4096


class Erasures:
    """`ask(scope)` gets the user's last erasure from the server."""

    def __init__(self, ask: Callable[[Scope], wire.Erasure]) -> None:
        self._ask = ask
        self._known: dict[Scope, tuple[str, Moment]] = {}
        """An erasure's id, and when this process heard of it."""

    def send(self, scope: Scope, made: Moment, post: Callable[[str], T]) -> T:
        """Return `post(last_erasure)`.

        Raises:
            Erased: The write was made before the user's last erasure.
        """
        last = ""
        if known := self._known.get(scope):
            heard, age = known[1].age(), made.age()
            last = known[0] if age.sure and age.seconds < heard.seconds else ""
        for _ in range(_TRIES):
            try:
                return post(last)
            except Erased:
                last = self._compare(scope, made)
        raise BackendUnavailable("The user is being erased again and again. Try later.")

    def _compare(self, scope: Scope, made: Moment) -> str:
        """Return the id of the last erasure, unless the write is older."""
        for _ in range(_TRIES):
            age = made.age()
            erasure = self._ask(scope)
            if erasure.seconds_ago is None:
                break
            check_made_after(age, erasure.seconds_ago)
            if made.age().seconds <= erasure.seconds_ago:
                break
            # The two are closer together than the request was long. A faster one may decide.
        if len(self._known) >= _REMEMBERED_USERS:
            self._known.clear()
        self._known[scope] = (erasure.id, Moment.now())
        return erasure.id

"""One user's reads, under the rules for the outbox, deadlines and failures."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from integrations_common._input import validation
from integrations_common._policy.writing import Writing
from integrations_common._runtime import tracing
from integrations_common._runtime.breaker import CircuitOpen
from integrations_common.contract.backend import Backend
from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.filters import Filter
from integrations_common.contract.types import (
    Hit,
    Query,
    Recollection,
    Turn,
)
from integrations_common.prompt.follow_ups import with_earlier_turns

T = TypeVar("T")


class Access(Writing):
    """Adds the rules for reading to those for writing."""

    def recollect(
        self,
        query: str,
        limit: int,
        conversation_id: str | None,
        exclude: Iterable[Turn],
        now: datetime | None = None,
        filter: Filter | None = None,
    ) -> Recollection:
        """Return the whole persona, and the hits that the model does not already see."""
        seen = validation.listed(exclude, Turn)
        ids = frozenset(turn.id for turn in seen if turn.id) if conversation_id else frozenset()
        asked = Query(query, limit, conversation_id, ids, now, filter, self._settings.shared)
        asked = validation.admit_query(asked, self._settings.redact)
        if joined := with_earlier_turns(asked.text, reversed(seen)):
            asked = validation.admit_query(replace(asked, text=joined), self._settings.redact)
        backend, scope = self._settings.backend, self._settings.scope

        def ask() -> Recollection:
            with tracing.span("context", backend, scope):
                found = _unseen(self.read(partial(backend.recollect, scope, asked)), asked, seen)
                tracing.note_hits(found.hits)
            return found

        found = self.read_or_default(ask, Recollection())
        return replace(found, searched=asked.text) if joined else found

    def search(self, asked: Query) -> list[Hit]:
        backend, scope = self._settings.backend, self._settings.scope
        with tracing.span("recall", backend, scope):
            hits = self.read(partial(backend.recall, scope, asked))
            tracing.note_hits(hits)
        return hits

    def attempt(self, read: Callable[[], T], default: T, timeout: float | None) -> T:
        seconds = self._settings.recall_timeout if timeout is None else timeout
        return self.read_or_default(
            lambda: self._state.read(self._settings.scope, seconds, lambda _: read()), default
        )

    def read(self, call: Callable[[float], T]) -> T:
        """Run `call(deadline)` within the recall timeout."""

        def caught_up(deadline: float) -> T:
            if self._sender:
                self._sender.catch_up(
                    self._settings.scope, deadline - self._settings.recall_timeout / 3
                )
            return call(deadline)

        return self._state.read(self._settings.scope, self._settings.recall_timeout, caught_up)

    def read_or_default(self, read: Callable[[], T], default: T) -> T:
        """Log a failure of `read`, and return `default` in its place."""
        what = (
            f"Recall from {self._settings.backend.name} failed, so the agent goes on without memory"
        )
        try:
            result = read()
        except InvalidInput:
            raise
        except CircuitOpen:  # its cause is already in the log
            return default
        except Exception as error:  # noqa: BLE001 - a recall never breaks the agent's step
            self._state.log.failed(what, error)
            return default
        self._state.log.succeeded(what)
        return result

    def backend_after_delivery(self, call: str) -> Backend:
        """Return the backend once it has this user's queued turns, so that no listing is short."""
        if self._settings.backend.supports(call):
            with self.outbox() as sender:
                if sender:
                    sender.deliver(self._settings.scope, None, patient=False)
        return self._settings.backend


def _unseen(found: Recollection, query: Query, seen: tuple[Turn, ...]) -> Recollection:
    texts = {turn.text for turn in seen}
    # A turn with no id is recognised by its text. The last turn, which is the question, is left
    # out: "do I like jazz" contains "I like jazz", and would hide that fact.
    earlier = "\n".join(turn.text for turn in seen[:-1] if turn.id is None)

    def is_new(memory: Hit) -> bool:
        own = memory.shared is None and memory.conversation_id == query.conversation_id
        here = own and (memory.turn_id in query.exclude or memory.text.strip("…") in earlier)
        return not here and memory.text not in texts

    # The persona stays whole, so that its bytes are the same in every prompt.
    links = tuple(link for link in found.links if is_new(link.hit))
    return replace(found, hits=tuple(filter(is_new, found.hits)), links=links)

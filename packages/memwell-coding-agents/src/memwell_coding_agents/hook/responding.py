"""What each kind of event gives the model, and what it records."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from integrations_common import DeadlineExceeded, Fact, Memory, Turn
from integrations_common.adapter import Role, Scope, attempt, guard, queued, seed
from memwell import queueing
from memwell.cli.options import Target
from memwell_coding_agents.hook.events import Event, Kind
from memwell_coding_agents.hook.promoting import marked, promote
from memwell_coding_agents.hook.recalling import RECORDED_BY_HOOK, recalled
from memwell_coding_agents.hook.repository import namespace_of
from memwell_coding_agents.hook.standing import GENERAL, standing
from memwell_coding_agents.hook.window import Window, noting
from memwell_coding_agents.hook.wording import is_general

_WRITE_SECONDS = 1.5
"""Reads end this long before the deadline, so that a locked store still loses no turn."""
_READ_SECONDS = 1.5
_LEAST_SECONDS = 0.05
_ROLES: dict[Kind, Role] = {Kind.PROMPT: "user", Kind.REPLY: "assistant"}
_STARTED, _RESET = "(session started)", "(context reset)"
_UNANNOUNCED_TURNS = 100
"""After so many turns, a host that announces no compaction is taken to have made one."""


class Responder:
    """Handles one event. Its waits end by `deadline`, on the monotonic clock."""

    def __init__(self, event: Event, deadline: float) -> None:
        self._event = event
        self._deadline = deadline
        user, tenant = (os.environ.get(f"MEMWELL_{name}") or None for name in ("USER", "TENANT"))
        target = Target(user, tenant, None)
        self._url = target.url
        self._scope = Scope(target.user_id, tenant, namespace_of(event.folder))
        self._is_saved = not event.text

    def respond(self, give: Callable[[str], None]) -> None:
        """`give` hands the host text for the model, and is called at most once."""
        kind = self._event.kind
        if kind is Kind.START:
            self._start(give)
        elif kind is Kind.REPLY:
            self._reply()
        elif kind is Kind.COMPACTING:
            self._record(_RESET, noting(emptied=True))
        elif self._event.text:
            self._prompt(give)

    def rescue(self) -> None:
        """Queue the event's turn if `respond` failed, or is late. Another thread may call this.

        If `respond` does record it after all, its id keeps it from being stored twice.
        """
        if not self._is_saved:
            turn = self._turn(self._event.text, {})
            queueing.queue(self._url, self._scope, self._event.session_id, turn)

    @cached_property
    def _memory(self) -> Memory:
        scope = self._scope
        return Memory(
            scope.user_id, self._url, tenant_id=scope.tenant_id, namespace=scope.namespace
        )

    def _start(self, give: Callable[[str], None]) -> None:
        emptied = self._event.emptied
        window = Window() if emptied else self._window()
        opening = self._standing(window)
        block, facts = opening or ("", [])
        if block:
            give(block)
        if block or not window.introduced:
            noted = noting(facts, introduced=opening is not None, emptied=emptied)
            self._record(_RESET if emptied else _STARTED, noted)

    def _prompt(self, give: Callable[[str], None]) -> None:
        """Recall comes first, since it would wait for a new turn to be indexed."""
        event, memory = self._event, self._memory
        noted: dict[str, Any] = {}
        with guard("Recall"):
            window = self._window()
            if emptied := event.compacts_unannounced and len(window.turns) >= _UNANNOUNCED_TURNS:
                window = Window()
            opening = None if window.introduced else self._standing(window)
            first, facts = opening or ("", [])
            window.given |= noting(facts).get("given", {})
            memory.recall_timeout = self._read_seconds()
            second, hits = recalled(memory, event.text, event.session_id, window)
            if first or second:
                give("\n".join(filter(None, (first, second))))
            noted = noting([*facts, *hits], introduced=opening is not None, emptied=emptied)
        self._record(event.text, noted)

    def _reply(self) -> None:
        """Do the background work now, while the user reads. The next hook goes on with the rest."""
        self._record(self._event.text, {})
        is_done = False
        with suppress(DeadlineExceeded):
            self._memory.flush(max(self._deadline - time.monotonic(), 0))
            is_done = True
        promote(self._memory, self._event.session_id)
        if is_done:  # closing would wait for work in progress
            self._memory.backend.close()  # which folds SQLite's journal into the file

    def _record(self, text: str, noted: dict[str, Any]) -> None:
        self._memory.record([self._turn(text, noted)], self._event.session_id)
        self._is_saved = True

    def _turn(self, text: str, noted: dict[str, Any]) -> Turn:
        role = _ROLES.get(self._event.kind, "system")
        # With the host's id, a hook that is set up both for the user and the project stores once.
        id = seed(self._event.exchange_id, role, text)
        general = {GENERAL: True} if role == "user" and is_general(text) else {}
        return marked(Turn(role, text, id, metadata=RECORDED_BY_HOOK | noted | general))

    def _window(self) -> Window:
        memory, session_id = self._memory, self._event.session_id

        def read() -> Window:
            # Not `Memory.history`, which would first wait for a locked store to take the outbox.
            waiting = queued(memory, session_id)
            return Window.of([*memory.backend.history(memory.scope, session_id), *waiting])

        return attempt(memory, read, Window(), self._read_seconds())

    def _standing(self, window: Window) -> tuple[str, list[Fact]] | None:
        memory = self._memory
        return attempt(memory, lambda: standing(memory, window.given), None, self._read_seconds())

    def _read_seconds(self) -> float:
        left = self._deadline - _WRITE_SECONDS - time.monotonic()
        return max(min(left, _READ_SECONDS), _LEAST_SECONDS)

"""Sending a hosted service the user's persona, and nothing else of what they said.

Such a service has no persona that we could read apart from the rest, so it would carry one
conversation's matters into the next. Each message therefore goes to a local store first, the sieve.
The facts that the sieve takes for the persona are sent on, and all else is deleted.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress

from dbgpt_native_memory.settings import Settings, private_folder
from integrations_common import Backend, DeadlineExceeded, Memory, Turn
from integrations_common.adapter import note_of, noted_erasure, seed

_SIFTING_SECONDS = 3.0
_checking = threading.Lock()


class SiftedMemory(Memory):
    """Takes the place of `plain`, the user's memory on the service. `sieve` is the local store."""

    def __init__(self, plain: Memory, sieve: Backend, settings: Settings) -> None:
        super().__init__(
            plain.scope.user_id,
            plain.backend,
            tenant_id=plain.scope.tenant_id,
            namespace=plain.scope.namespace,
            shared=plain.shared,
            on_error=plain.on_error,
            facts_only=plain.facts_only,
            recall_timeout=plain.recall_timeout,
            outbox=plain.outbox,
        )
        name = seed(self.scope.key, self.backend.destination)
        self._sieve = Memory(name, sieve, facts_only=True, on_error=self.on_error)
        self._known_erasure = settings.meta / "erased" / name
        self._follow_erasure()

    def record(self, turns: Iterable[Turn], conversation_id: str = "default") -> int:
        """What is not sifted in time goes with the next turn, or at `flush`."""
        self._follow_erasure()
        count = self._sieve.record(turns, conversation_id)
        with suppress(DeadlineExceeded):
            self._sieve.flush(_SIFTING_SECONDS)
            self._send_persona()
        return count

    def flush(self, timeout: float | None = None, *, retry_refused: bool = False) -> None:
        self._sieve.flush(timeout)
        self._send_persona()
        super().flush(timeout, retry_refused=retry_refused)

    def erase(self) -> None:
        """The sieve goes first, or what waits there would be sent after the erasure."""
        self._sieve.erase()
        super().erase()

    def _follow_erasure(self) -> None:
        """Empty the sieve if a program that does not know of it has erased the user meanwhile."""
        if erased := noted_erasure(self.backend, self.scope):
            file = self._known_erasure
            with _checking:
                if not file.exists() or file.read_text() != str(erased.wall):
                    self._sieve.erase()
                    private_folder(file.parent)
                    file.write_text(str(erased.wall))

    def _send_persona(self) -> None:
        self._follow_erasure()
        found = self._sieve.facts(include_superseded=True)
        for fact in found:
            if fact.superseded_at:  # or it would hold again once its successor is deleted
                self._sieve.forget(fact.id)
        # A persona is short, so after a long wait it takes several passes to get all of it.
        while persona := self._sieve.persona().facts:
            for fact in sorted(persona, key=lambda fact: str(fact.at)):
                text, id = note_of(fact).text, seed(fact.turn_id, fact.text)
                turn = Turn("user", text, id, at=fact.at, metadata=fact.metadata)
                super().record([turn], fact.conversation_id or "default")
                self._sieve.forget(fact.id)
        for fact in found:
            self._sieve.forget(fact.id)

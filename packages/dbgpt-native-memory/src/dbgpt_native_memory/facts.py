"""What users state about themselves: the only thing that crosses conversations."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict, Unpack

from dbgpt_native_memory.settings import DEFAULT_PREFIX, Folder, Settings
from integrations_common import Backend, DeadlineExceeded, Memory, Turn, connect
from integrations_common.adapter import OnError, backlogs, queued, seed, threaded

_DISTIL_SECONDS = 3.0
_FACTS, _SIEVE = "memwell.db", "memwell-sieve.db"


class MemoryOptions(TypedDict, total=False):
    """As for `Memory`."""

    tenant_id: str | None
    on_error: OnError
    recall_timeout: float


def user_memory(
    user_id: str,
    backend: str | Backend | None = None,
    *,
    env_prefix: str = DEFAULT_PREFIX,
    data_root: Folder | None = None,
    **options: Unpack[MemoryOptions],
) -> Memory:
    """Return the `Memory` that agents keep for this user, to list, correct or erase it."""
    return open_memory(Settings.load(env_prefix, data_root), user_id, backend, **options)


def open_memory(
    settings: Settings,
    user_id: str,
    backend: str | Backend | None,
    **options: Unpack[MemoryOptions],
) -> Memory:
    chosen = backend or os.environ.get("MEMWELL_URL") or _url(settings.meta / _FACTS)
    if isinstance(chosen, str) and chosen.startswith("sqlite:") and "?model_cache=" not in chosen:
        chosen += f"?model_cache={settings.models}"
    store = connect(chosen)
    outbox = settings.meta / "memwell-outbox.db" if store.remote else None
    if store.keeps_facts_only:
        return Memory(user_id, store, facts_only=True, outbox=outbox, **options)
    return SiftedMemory(settings, user_id, store, outbox=outbox, **options)


class SiftedMemory(Memory):
    """A service that would keep whole messages gets facts alone, sifted by the local engine.

    Otherwise it would carry one conversation's questions into the next.
    """

    def __init__(self, settings: Settings, user_id: str, store: Backend, **options: Any) -> None:
        super().__init__(user_id, store, **options)
        self._sieve = open_memory(
            settings,
            seed(self.scope.key, store.destination),
            _url(settings.meta / _SIEVE),
            on_error=self.on_error,
        )

    def record(self, turns: Iterable[Turn], conversation_id: str = "default") -> int:
        """What is not sifted in time goes with the next turn, or at `flush`."""
        count = self._sieve.record(turns, conversation_id)
        with suppress(DeadlineExceeded):
            self._sieve.flush(_DISTIL_SECONDS)
        self._pass_on()
        return count

    def flush(self, timeout: float | None = None, *, retry_refused: bool = False) -> None:
        self._sieve.flush(timeout)
        self._pass_on()
        super().flush(timeout, retry_refused=retry_refused)

    def erase(self) -> None:
        """The sieve goes first, or what waits there would be sent after the erasure."""
        self._sieve.erase()
        super().erase()

    # The inherited twins would call `Memory`'s own methods.
    arecord: Any = threaded(record)
    aflush: Any = threaded(flush)
    aerase: Any = threaded(erase)

    def _pass_on(self) -> None:
        for fact in self._sieve.facts(include_superseded=True):
            turn = Turn("user", fact.text, seed(fact.turn_id, fact.text), at=fact.at)
            super().record([turn], fact.conversation_id or "default")
            self._sieve.forget(fact.id)


def erase_waiting(settings: Settings, conversation_id: str) -> None:
    """Delete a conversation's messages that wait, whole, for the model that finds their facts."""
    for name in (_FACTS, _SIEVE):
        for scope in {each.scope for each in backlogs(settings.meta / f"{name}-outbox")}:
            url = _url(settings.meta / name)
            memory = open_memory(settings, scope.user_id, url, tenant_id=scope.tenant_id)
            if waiting := queued(memory, conversation_id):
                for turn in waiting:
                    memory.forget(str(turn.id), conversation_id)
                memory.flush()


def _url(file: Path) -> str:
    return f"sqlite:///{file}"

"""What users state about themselves: the only thing that crosses conversations."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import TypedDict, Unpack

from dbgpt_native_memory.settings import DEFAULT_PREFIX, Folder, Settings
from integrations_common import Backend, DeadlineExceeded, Memory, Turn, connect
from integrations_common.adapter import Chat
from integrations_common.seeds import seed
from integrations_common.types import OnError

_DISTIL_SECONDS = 3.0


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
    chosen = backend or os.environ.get("MEMWELL_URL") or _url(settings.meta / "memwell.db")
    if isinstance(chosen, str) and chosen.startswith("sqlite:") and "?model_cache=" not in chosen:
        chosen += f"?model_cache={settings.models}"
    store = connect(chosen)
    outbox = settings.meta / "memwell-outbox.db" if store.remote else None
    return Memory(user_id, store, facts_only=store.keeps_facts_only, outbox=outbox, **options)


class UserFacts:
    """A service that would keep whole messages gets facts alone, sifted by the local engine.

    Otherwise it would carry one conversation's questions into the next.
    """

    def __init__(self, settings: Settings, memory: Memory, conversation_id: str) -> None:
        self._chat = self._intake = Chat(memory, conversation_id)
        if not memory.facts_only:
            sieve = open_memory(
                settings,
                seed(memory.scope.key, memory.backend.destination),
                _url(settings.meta / "memwell-sieve.db"),
                on_error=memory.on_error,
            )
            self._intake = Chat(sieve, conversation_id)

    def recall(self, question: str) -> str:
        return self._chat.recall([Turn("user", question, secrets.token_hex(16))])

    def record(self, question: str) -> None:
        self._intake.record([Turn("user", question)])
        if self._intake is not self._chat:
            self._pass_on()

    def _pass_on(self) -> None:
        """Move sifted facts to the service's outbox. What is not ready goes with the next turn."""
        sieve = self._intake.memory
        with self._chat.guard("Passing on the user's facts"):
            with suppress(DeadlineExceeded):
                sieve.flush(_DISTIL_SECONDS)
            for fact in sieve.facts(include_superseded=True):
                turn = Turn("user", fact.text, seed(fact.turn_id, fact.text), at=fact.at)
                self._chat.memory.record([turn], fact.conversation_id or "default")
                sieve.forget(fact.id)


def _url(file: Path) -> str:
    return f"sqlite:///{file}"

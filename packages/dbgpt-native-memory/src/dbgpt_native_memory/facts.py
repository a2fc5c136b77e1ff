"""What users state about themselves. Of that, only the persona crosses conversations."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from dbgpt.agent import AgentContext
from dbgpt.storage.metadata import db

from dbgpt_native_memory.settings import DEFAULT_PREFIX, Folder, Settings
from dbgpt_native_memory.sieve import SiftedMemory
from integrations_common import Backend, Hit, Memory, Turn, connect
from integrations_common.adapter import (
    Adapter,
    Chat,
    OnError,
    Recollection,
    Who,
    compose,
    recollect,
)

_VISITOR = "001"
"""The DB-GPT server's id for everyone who is not signed in."""

_HITS = 50
"""More than a block holds, because those from other conversations are dropped."""


class MemoryOptions(TypedDict, total=False):
    """As for `Memory`, and `metadata` labels the facts. A function gets the `AgentContext`."""

    tenant_id: str | None
    namespace: Who
    shared: Iterable[str] | Callable[[Any], Iterable[str] | None]
    metadata: Mapping[str, Any] | Callable[[Any], Mapping[str, Any] | None] | None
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
    return _chat(Settings.load(env_prefix, data_root), None, user_id, backend, options).memory


class UserFacts:
    """One user's facts, as one conversation may read and add to them."""

    def __init__(
        self,
        settings: Settings,
        context: AgentContext,
        user_id: str,
        backend: str | Backend | None,
        options: MemoryOptions,
    ) -> None:
        self._chat = _chat(settings, context, user_id, backend, options)
        self.scope = self._chat.memory.scope
        self._is_visitor = user_id == _VISITOR and db.is_initialized

    def learn(self, message: str) -> None:
        if not self._is_visitor:
            self._chat.record([Turn("user", message)])

    def block_for(self, question: str) -> str:
        """Return the persona, and what the question recalls that this conversation may see."""
        chat, asked = self._chat, [Turn("user", question, secrets.token_hex(16))]
        with chat.guard("Recall"):
            found = recollect(
                chat.memory, question, _HITS, conversation_id=chat.conversation_id, exclude=asked
            )
            return compose(self._visible(found), question, chat.budget)
        return ""

    def _visible(self, found: Recollection) -> Recollection:
        return replace(
            found,
            standing=() if self._is_visitor else found.standing,
            hits=tuple(filter(None, map(self._shown, found.hits))),
            links=tuple(
                replace(link, hit=hit) for link in found.links if (hit := self._shown(link.hit))
            ),
        )

    def _shown(self, hit: Hit) -> Hit | None:
        """Return the hit without anything from the user's other conversations, or None."""
        if hit.shared:
            return hit
        if self._is_visitor:
            return None
        if isinstance(self._chat.memory, SiftedMemory):  # the service was sent only the persona
            return hit
        if not self._is_own(hit.conversation_id, hit.source):
            return None
        outdated = (
            old
            if old.now and self._is_own(old.now.conversation_id, old.now.source)
            else replace(old, now=None)
            for old in hit.outdated
        )
        return replace(hit, outdated=tuple(outdated))

    def _is_own(self, conversation_id: str | None, source: str) -> bool:
        if conversation_id is None:
            # The application's note is meant for every conversation. A model's came out of one.
            return source == "user"
        return conversation_id == self._chat.conversation_id


def _chat(
    settings: Settings,
    context: AgentContext | None,
    user_id: str,
    backend: str | Backend | None,
    options: MemoryOptions,
) -> Chat:
    store = _connect(settings, backend or os.environ.get("MEMWELL_URL") or settings.facts_db)
    outbox = settings.service_outbox if store.remote else None
    adapter = Adapter(
        store, user_id=user_id, facts_only=store.keeps_facts_only, outbox=outbox, **options
    )
    chat = adapter.chat(context, context.conv_id if context else None)
    if not (store.keeps_facts_only and store.supports("persona")):
        chat.memory = SiftedMemory(chat.memory, _connect(settings, settings.sieve_db), settings)
    return chat


def _connect(settings: Settings, backend: str | Path | Backend) -> Backend:
    """Open the backend. A SQLite one uses the model under the data root."""
    if isinstance(backend, Path):
        backend = f"sqlite:///{backend}"
    if isinstance(backend, str) and backend.startswith("sqlite:") and "model_cache=" not in backend:
        backend += f"?model_cache={settings.models}"
    return connect(backend)

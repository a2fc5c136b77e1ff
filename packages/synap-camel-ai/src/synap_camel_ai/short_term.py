"""A system message that opens with a snapshot of a conversation's compaction."""

import re
from dataclasses import dataclass
from typing import Any

from integrations_common import Compaction, ConfigurationError
from integrations_common.adapter import Id, OnError, attempt, check_id, check_options
from synap_camel_ai.connection import Source, Style, backend_of, memory_of, raising

_OPEN, _CLOSE = "<synap_short_term_context>", "</synap_short_term_context>"
_SNAPSHOT = re.compile(f"{_OPEN}[^<]*(?:</?memwell_memory>[^<]*)*{_CLOSE}\\s*")


@dataclass(frozen=True)
class Wish:
    """Which conversation a system message should open with, and in what form."""

    conversation_id: str
    style: Style
    preamble_open: str | None
    preamble_close: str | None

    def snapshot(self, compaction: Compaction) -> str:
        """Return what goes in front of the instructions."""
        tagged = self.preamble_open and self.preamble_close
        parts = [self.preamble_open, compaction, self.preamble_close] if tagged else [compaction]
        return "\n".join(map(str, parts)) + "\n\n" if compaction else ""


class SystemMessage(str):
    """Plain text to CAMEL. It tells `SynapAgentMemory` what to supply, and what to replace."""

    wish: Wish
    snapshot: str | None = None
    """None if no user was named, so that nothing was read."""


def synap_st_system_message(
    sdk: Source = None,
    conversation_id: str = "",
    *,
    user_id: Id | None = None,
    customer_id: Id | None = None,
    system_message: str = "",
    style: Style = "narrative",
    preamble_open: str | None = _OPEN,
    preamble_close: str | None = _CLOSE,
    on_error: OnError = "fallback",
    backend: Source = None,
    **options: Any,
) -> str:
    """Return `system_message`, after the compaction of this user's conversation if it has one.

    Without `user_id` nothing is read here: a `SynapAgentMemory` on the same agent supplies its
    own user's compaction on the first step. `options` are `Memory`'s.

    Raises:
        SynapIntegrationError: Only under `on_error="raise"`: the compaction could not be read.
    """
    check_id("conversation_id", conversation_id, ConfigurationError)
    store = backend_of(sdk, backend, style=style)
    check_options(store, on_error, **options)
    wish = Wish(conversation_id, style, preamble_open, preamble_close)
    snapshot = None
    if user_id is not None:
        memory = memory_of(store, user_id, customer_id, **options)
        if not store.supports("compaction"):
            snapshot = ""
        elif on_error == "raise":
            with raising("synap_st_system_message", memory, conversation_id=conversation_id):
                snapshot = wish.snapshot(memory.compaction(conversation_id))
        else:
            found = attempt(memory, lambda: memory.compaction(conversation_id), Compaction())
            snapshot = wish.snapshot(found)
    message = SystemMessage(f"{snapshot or ''}{system_message.strip()}".strip())
    message.wish, message.snapshot = wish, snapshot
    return message


def without_snapshot(content: str, source: SystemMessage | None) -> str:
    """Remove the snapshot, also from a message that was joined to other text."""
    if source is not None and source.snapshot:
        content = content.replace(source.snapshot.strip(), "", 1).lstrip()
    return _SNAPSHOT.sub("", content)

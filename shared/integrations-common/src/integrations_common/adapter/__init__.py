"""What every framework adapter needs: its settings, the run's user, recall, recording and tools.

adapter = Adapter(backend, user_id=user_id, **options)   # once, with the agent
chat = adapter.chat(run_context, conversation_id)        # once a run
persona, recalled = chat.recall_parts(turns_seen)        # before each model call
chat.record(new_turns)                                   # once the answer is there

A framework package imports only from here, from `integrations_common.tools` and from the top level.
"""

from integrations_common._input.redaction import MASK, redact, redact_value
from integrations_common._input.validation import storable
from integrations_common._outbox.erasures import drop_queued, noted_erasure
from integrations_common._runtime.breaker import Breaker, CircuitOpen
from integrations_common._runtime.faults import OnceLog, describe, guard, report
from integrations_common._runtime.singletons import shared
from integrations_common._runtime.threads import Pool
from integrations_common._runtime.twins import threaded
from integrations_common.adapter.chat import NOT_STORED, NOT_WITHHELD, Chat, Id
from integrations_common.adapter.delegation import calling_tool
from integrations_common.adapter.headers import Section, sections, strip_headers
from integrations_common.adapter.messages import (
    TOOL_TURN,
    joined,
    latest_exchange,
    led_by,
    text_of,
    turn_of,
    unanswered,
)
from integrations_common.adapter.reads import attempt, deliver, queued, recollect
from integrations_common.adapter.settings import Adapter, Options, Who
from integrations_common.contract.defaults import CONTEXT_TOKENS
from integrations_common.contract.ids import seed
from integrations_common.contract.limits import check_count, check_id
from integrations_common.contract.types import Mention, OnError, Recollection, Role, Scope
from integrations_common.memory import check_options
from integrations_common.prompt.block import escape, strip_blocks, wrap
from integrations_common.prompt.compose import Parts, compose, compose_parts
from integrations_common.prompt.excerpts import count_tokens, ends, excerpt
from integrations_common.prompt.notes import Note, note_of, notes_in, notes_of
from integrations_common.prompt.words import subject_words

__all__ = [
    "CONTEXT_TOKENS",
    "MASK",
    "NOT_STORED",
    "NOT_WITHHELD",
    "TOOL_TURN",
    "Adapter",
    "Breaker",
    "Chat",
    "CircuitOpen",
    "Id",
    "Mention",
    "Note",
    "OnError",
    "OnceLog",
    "Options",
    "Parts",
    "Pool",
    "Recollection",
    "Role",
    "Scope",
    "Section",
    "Who",
    "attempt",
    "calling_tool",
    "check_count",
    "check_id",
    "check_options",
    "compose",
    "compose_parts",
    "count_tokens",
    "deliver",
    "describe",
    "drop_queued",
    "ends",
    "escape",
    "excerpt",
    "guard",
    "joined",
    "latest_exchange",
    "led_by",
    "note_of",
    "noted_erasure",
    "notes_in",
    "notes_of",
    "queued",
    "recollect",
    "redact",
    "redact_value",
    "report",
    "sections",
    "seed",
    "shared",
    "storable",
    "strip_blocks",
    "strip_headers",
    "subject_words",
    "text_of",
    "threaded",
    "turn_of",
    "unanswered",
    "wrap",
]

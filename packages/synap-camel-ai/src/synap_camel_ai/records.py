"""What CAMEL's records mean: which are turns, in whose words, and which are only events."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from camel.memories import MemoryRecord
from camel.messages import FunctionCallingMessage
from camel.types import OpenAIBackendRole

from integrations_common import Turn
from integrations_common.adapter import escape, redact_value, strip_blocks, text_of

STAMP = "memwell_turn"
"""The key in `extra_info` that marks a record as dealt with: its turn's id, or blank for none.

It travels through `save_memory`, clones and shared memory, so that no replay is stored again.
"""

_SUMMARY = "[CONTEXT_SUMMARY]"
_REWRITTEN = "Based on the previous CONTEXT_SUMMARY, continue with my current message: "
_FORMATS = (
    ("\n\nPlease respond in the following JSON format:\n{\n", "}"),
    ("\n\nPlease respond in a structured JSON format that", "the requested schema."),
)
_TASK = "You need to process one given task and return only a JSON result."
_RULE = f"\n{'=' * 30}\n"
_EVENT_CHARACTERS = 100_000
_ARGUMENT_CHARACTERS = 10_000


def is_summary(record: MemoryRecord, answering: bool) -> bool:
    """Say whether CAMEL's summarizer wrote it. A model's answer may start with the marker too."""
    text = text_of(record.message.content).lstrip()
    marked = text.startswith(_SUMMARY) or not (text or _calls(record))
    return record.role_at_backend == OpenAIBackendRole.ASSISTANT and marked and not answering


def is_rewritten(record: MemoryRecord) -> bool:
    """Say whether it looks like the pending user turn, as written again after a summary."""
    return record.message.role_name == "user" and record.message.content.startswith(_REWRITTEN)


def is_prompted(record: MemoryRecord, unanswered: bool) -> bool:
    """Say whether it is in the user's role only because CAMEL put it there."""
    message = record.message
    if message.role_name == "Tool":
        return message.content.startswith("[Visual output from ")
    return unanswered and (message.role_name, message.content) == ("user", "Please continue.")


def turn_of(record: MemoryRecord) -> Turn | None:
    """Return a stamped record's turn, without the words that CAMEL added to it."""
    if not (id := record.extra_info.get(STAMP)):
        return None
    text, at = text_of(record.message.content), datetime.fromtimestamp(record.timestamp, UTC)
    if record.role_at_backend == OpenAIBackendRole.ASSISTANT:
        return Turn("assistant", text, id, at=at)
    if id != str(record.uuid):
        text = text.removeprefix(_REWRITTEN)
    if text.startswith(_TASK) and _RULE in text:
        text = text.split(_RULE)[1]
    for start, end in _FORMATS:
        if start in text and text.endswith(end):
            text = text.rpartition(start)[0]
    return Turn("user", text, id, at=at)


def events_of(record: MemoryRecord) -> Iterator[Turn]:
    """Yield a record's reasoning, tool calls and tool result, as Synap's backend takes them."""
    message = record.message

    def event(kind: str, text: str, place: int = 0, **about: Any) -> Turn:
        id = f"{record.uuid}:{kind}:{place}"
        if strip_blocks(text) != text:
            # `search_memory` answers with a block, and recording removes blocks. An event is
            # never stored, so here the block is safe to pass on as plain text.
            text = escape(text)
        return Turn("tool", text[:_EVENT_CHARACTERS], id, metadata={"event": kind, **about})

    if message.reasoning_content:
        yield event("agent_thinking", message.reasoning_content)
    for place, call in enumerate(_calls(record)):
        name, arguments = call["function"]["name"], _arguments(call["function"]["arguments"])
        about = {"tool_name": name, "tool_call_id": call["id"], "tool_args": arguments}
        yield event("tool_call", name, place, **about)
    if isinstance(message, FunctionCallingMessage) and record.role_at_backend.value != "assistant":
        about = {"tool_name": message.func_name, "tool_call_id": message.tool_call_id or ""}
        yield event("tool_result", _result(message), **about)


def _calls(record: MemoryRecord) -> list[Any]:
    return (record.message.meta_dict or {}).get("tool_calls") or []


def _arguments(text: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text[:_ARGUMENT_CHARACTERS] or "{}")
    except ValueError:
        parsed = text[:_ARGUMENT_CHARACTERS]
    return parsed if isinstance(parsed, dict) else {"arguments": parsed}


def _result(message: FunctionCallingMessage) -> str:
    result = "[MASKED]" if message.mask_output else message.result
    if isinstance(result, str) and result.strip():
        return result
    try:
        return json.dumps(redact_value(result), ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        return str(result)

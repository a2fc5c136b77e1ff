"""The three hosts' events, read into one shape."""

import json
import os
import secrets
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from integrations_common import InvalidInput
from integrations_common.adapter import ends, redact
from memwell_coding_agents.hook.injected import typed_part

TURN_CHARACTERS = 32_000
"""A longer text keeps its two ends, so that one hook has the time to index it."""
_NO_REPLY = "[no response text]"  # Gemini CLI's


class Kind(Enum):
    START = "at the start of a session"
    PROMPT = "before a prompt"
    REPLY = "after a reply"
    COMPACTING = "before a compaction"


_KINDS = {
    "SessionStart": (Kind.START, ""),
    "UserPromptSubmit": (Kind.PROMPT, "prompt"),
    "BeforeAgent": (Kind.PROMPT, "prompt"),
    "Stop": (Kind.REPLY, "last_assistant_message"),
    "AfterAgent": (Kind.REPLY, "prompt_response"),
    "PreCompress": (Kind.COMPACTING, ""),
}
"""By the host's name for it: an event's kind, and the field that holds its text."""


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    kind: Kind
    session_id: str
    folder: Path
    text: str = ""
    exchange_id: str = ""
    """The host's id for a prompt and its reply, or else a random one."""
    emptied: bool = False
    """The model no longer sees the session's earlier turns, or what it was given with them."""
    compacts_unannounced: bool = False


def parse(content: bytes) -> Event | None:
    """Return the event, or None if memory has no part in it.

    Raises:
        InvalidInput: It is no event. The message quotes none of it.
    """
    try:
        fields = json.loads(content.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The input is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidInput("The input is not a JSON object.")

    def field(name: str, *, needed: bool = False) -> str:
        value = fields.get(name) or ""
        if not isinstance(value, str) or (needed and not value.strip()):
            raise InvalidInput(f"The event has no text under `{name}`.")
        return value

    name = field("hook_event_name", needed=True)
    # A subagent's prompts are a model's words, and its replies are its parent's tool output.
    if name not in _KINDS or fields.get("agent_id"):
        return None
    kind, holder = _KINDS[name]
    if kind is Kind.COMPACTING and field("trigger") != "manual":
        return None  # Gemini CLI sends `auto` before every model call, and then seldom compacts
    text = field(holder).removeprefix(_NO_REPLY) if holder else ""
    session_id, source = field("session_id", needed=True), field("source")
    is_gemini = os.environ.get("GEMINI_SESSION_ID") == session_id
    # Gemini CLI leaves what a session started with out of the history that it resumes.
    emptied = source in ("clear", "compact") or (source == "resume" and is_gemini)
    # Claude Code's `cwd` follows the model's `cd`, even into another repository. Codex does not set
    # this variable, and may have inherited it. Its transcript, if it has one, is a "rollout".
    is_codex = Path(field("transcript_path") or "rollout-").name.startswith("rollout-")
    project = None if is_codex else os.environ.get("CLAUDE_PROJECT_DIR")
    return Event(
        name,
        kind,
        session_id,
        Path(project or field("cwd", needed=True)),
        _shortened(typed_part(text) if kind is Kind.PROMPT else text),
        field("prompt_id") or field("turn_id") or secrets.token_hex(16),
        emptied=kind is Kind.COMPACTING or emptied,
        compacts_unannounced=is_gemini,
    )


def _shortened(text: str) -> str:
    """Mask secrets before the last cut, since half of a secret would not be recognised."""
    if len(text) <= TURN_CHARACTERS:
        return text
    return ends(redact(ends(text, 2 * TURN_CHARACTERS)), TURN_CHARACTERS)

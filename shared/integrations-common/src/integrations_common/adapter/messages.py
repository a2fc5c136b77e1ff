"""Turning a framework's messages into turns, and finding the newest exchange among them."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

from integrations_common.contract.ids import seed
from integrations_common.contract.types import Role, Turn

_TEXT_PARTS = (None, "text", "input_text", "output_text")


class _HasRole(Protocol):
    @property
    def role(self) -> str: ...


_Said = TypeVar("_Said", bound=_HasRole)


def text_of(content: object) -> str:
    """Return the words in a message's content: a string, a list of parts, or None.

    Images, audio, files, reasoning and tool calls hold no words of the speaker's.
    """
    if isinstance(content, str):
        return content
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, Mapping):
        kind, text = content.get("type"), content.get("text")
    else:
        kind, text = getattr(content, "type", None), getattr(content, "text", None)
    return text if kind in _TEXT_PARTS and isinstance(text, str) else ""


def turn_of(role: Role, content: object, key: str | None = None) -> Turn:
    """Return a message as a turn. `content` is text, a list of parts, or None.

    `key` is the framework's id for the message. Frameworks let a message be edited under its old
    id, so the turn's id has two parts: one from `key`, and one from the text.
    """
    text = text_of(content)
    return Turn(role, text, f"{seed(key)[:16]}.{seed(role, text)[:16]}" if key else None)


def message_key(turn_id: str | None) -> str | None:
    """Return the part of an id from `turn_of` that all forms of one message share."""
    return turn_id[:16] if turn_id and turn_id[16:17] == "." else None


TOOL_TURN = Turn("tool", "")
"""Stands for a tool's result in a list of turns. It is blank, and so is never stored."""


def latest_exchange(turns: Sequence[_Said]) -> Sequence[_Said]:
    """Return the user's latest turns and all that follows them: what a whole history adds."""
    end = len(turns)
    while end and turns[end - 1].role != "user":
        end -= 1
    return turns[end - len(unanswered(turns[:end])) :]


def unanswered(turns: Sequence[_Said]) -> Sequence[_Said]:
    """Return the turns at the end that neither the model nor a tool has followed."""
    start = len(turns)
    while start and turns[start - 1].role in ("user", "system"):
        start -= 1
    return turns[start:]


def joined(*texts: str | None) -> str:
    """Join the texts that are not empty as paragraphs, such as a system prompt and the persona."""
    return "\n\n".join(filter(None, texts))


def led_by(block: str, content: str | Sequence[Any], kind: str = "text") -> str | list[Any]:
    """Return a message's content with `block` in front. `kind` is the type of a text part.

    The block joins the user's message, since some providers refuse two user messages in a row.
    """
    if isinstance(content, str):
        return joined(block, content)
    # Anthropic takes tool results only at the start of a message.
    results = sum(isinstance(p, Mapping) and p.get("type") == "tool_result" for p in content)
    return [*content[:results], {"type": kind, "text": block}, *content[results:]]

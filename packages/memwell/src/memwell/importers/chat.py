"""What every chat format is read into, and the kinds of field that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WrapValidator
from pydantic_core.core_schema import ValidatorFunctionWrapHandler

from integrations_common.contract import limits
from integrations_common.contract.types import ROLES, Role, Turn
from integrations_common.engine_support import validation
from memwell.importers.document import Node

_ROLE_NAMES = {
    "human": "user",
    "ai": "assistant",
    "bot": "assistant",
    "model": "assistant",
    "developer": "system",
    "function": "tool",
}
_REASONING = ("thinking", "reasoning", "reasoning_text", "summary_text")
# 2024 or 20240105 would pass for seconds since 1970.
_EARLIEST = datetime(1974, 1, 1, tzinfo=UTC)


@dataclass(slots=True)
class Chat:
    """A conversation as its file gives it: ids and times may be missing, and text blank."""

    id: str | None = None
    turns: list[tuple[Turn, Node]] = field(default_factory=list)

    def admitted(self) -> "Chat":
        """Return the chat without its blank turns, and with the rest as `Memory` would store them.

        Raises:
            BadFile: A turn or an id is past a limit.
        """
        turns = []
        for given, node in self.turns:
            with node.blamed():
                if self.id is not None:
                    limits.check_id("A conversation's id", self.id)
                turn = validation.admit(given, redacting=True)
            if turn.text.strip():
                turns.append((turn, node))
        return replace(self, turns=turns)


class Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


def branch_to(last: str | None, parents: Mapping[str, str | None], node: Node) -> list[str]:
    """Return the ids of the messages from the first to `last`.

    Editing a message, or asking for another answer, makes a conversation a tree. Only the branch
    that the user went on with is what they meant.
    """
    branch: dict[str, None] = {}
    while last is not None:
        if last not in parents or last in branch:
            raise node.bad(f"the chain of parent messages breaks or loops at {last!r}.")
        branch[last] = None
        last = parents[last]
    return list(reversed(branch))


def words(content: Any) -> str:
    """Return a message's text, or that of its parts.

    Files name text parts in many ways, and leaving one out would lose a turn unseen. So any
    part's `text` counts, unless it is a model's reasoning.
    """
    if isinstance(content, list):
        return "\n".join(filter(None, map(_part, content)))
    return _part(content)


def _part(part: Any) -> str:
    if isinstance(part, dict):
        part = None if part.get("type") in _REASONING else part.get("text")
    if isinstance(part, dict):  # the Assistants API nests it once more
        part = part.get("value")
    return str(part) if isinstance(part, str | int | float) else ""


def none_if_blank(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


def _role(value: Any) -> str:
    name = str(value).strip().lower()
    if (role := _ROLE_NAMES.get(name, name)) not in ROLES:
        raise ValueError(f"a role is one of {', '.join(ROLES)}, and a person's name goes in `name`")
    return role


def _time(value: Any, parse: ValidatorFunctionWrapHandler) -> datetime | None:
    try:
        at: datetime | None = parse(value.strip() or None if isinstance(value, str) else value)
        if at is None:
            return None
        at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
        if at >= _EARLIEST or ":" in str(value) or "-" in str(value)[1:]:
            return at
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        "write a time in ISO 8601, such as 2025-03-10T14:30:00Z, or as Unix seconds or milliseconds"
    )


Name = Annotated[str | None, BeforeValidator(none_if_blank)]
AnyRole = Annotated[Role, BeforeValidator(_role)]
Time = Annotated[datetime | None, WrapValidator(_time)]

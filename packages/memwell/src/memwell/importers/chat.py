"""What every chat format is read into, and the kinds of field that they share."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WrapValidator
from pydantic_core.core_schema import ValidatorFunctionWrapHandler

from integrations_common.contract.types import ROLES, Role, Turn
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


class Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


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

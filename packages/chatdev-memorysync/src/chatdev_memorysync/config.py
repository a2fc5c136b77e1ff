"""The store's `config:` block: its form in the web console, and its parser."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from entity.configs.base import (
    BaseConfig,
    ConfigError,
    ConfigFieldSpec,
    extend_path,
    require_mapping,
)
from pydantic import BeforeValidator, Field, StringConstraints, TypeAdapter, ValidationError

AUTO = "auto"
"""Stands for no `api_key`. The console saves an untouched field as "", so it pre-fills this."""

_PLACEHOLDER = re.compile(r"\$\{\w+\}")
_SHELL_DEFAULT = re.compile(r"\$\{\w+:?[-=?]")


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _one_as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


_Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_number_as_text)
]
# Lax, because a variable from the environment is always a string.
_PARSERS: dict[str, TypeAdapter[Any]] = {
    "str": TypeAdapter(_Text),
    "list[str]": TypeAdapter(Annotated[tuple[_Text, ...], BeforeValidator(_one_as_list)]),
    "dict[str, Any]": TypeAdapter(dict[str, Any]),
    "float": TypeAdapter(Annotated[float, Field(gt=0, le=3600)]),
    "bool": TypeAdapter(bool),
}
_IF_EMPTY = {
    "user_id": "user_id is required, so that your users do not share one memory. "
    "Give each user their own value.",
    "api_key": "api_key is empty. Give a MemorySync key or, to keep memory on this disk, "
    f"remove it (in the console, write {AUTO}).",
}


def _form(*specs: ConfigFieldSpec) -> dict[str, ConfigFieldSpec]:
    return {spec.name: spec for spec in specs}


@dataclass
class MemorySyncMemoryConfig(BaseConfig):
    user_id: str
    api_key: str = field(default=AUTO, repr=False)
    backend: str | None = field(default=None, repr=False)
    session_id: str = "chatdev"
    user_sources: tuple[str, ...] = ("TASK", "USER")
    namespace: str | None = None
    shared: tuple[str, ...] = ()
    metadata: Mapping[str, Any] | None = None
    keep_input: bool = False
    base_url: str | None = field(default=None, repr=False)
    recall_timeout: float = 1.2
    source: str = "chatdev"
    store_outputs: bool = False

    FIELD_SPECS: ClassVar[dict[str, ConfigFieldSpec]] = _form(
        ConfigFieldSpec(
            "user_id",
            "str",
            required=True,
            display_name="User ID",
            description="Whose memory this is. Never share one id between people.",
        ),
        ConfigFieldSpec(
            "api_key",
            "str",
            display_name="MemorySync API Key",
            default=AUTO,
            description=f"A key, or ${{VARIABLE}}. {AUTO} uses MEMORYSYNC_API_KEY if that is "
            "set, and otherwise keeps memory on this disk.",
        ),
        ConfigFieldSpec(
            "session_id",
            "str",
            display_name="Session ID",
            default=session_id,
            description="Labels the facts. Recall reaches all of the user's sessions.",
        ),
        ConfigFieldSpec(
            "user_sources",
            "list[str]",
            display_name="User Sources",
            default=list(user_sources),
            description="The senders who are the person: TASK, and the ids of human nodes and "
            "of passthrough nodes that carry the task. Any other sender's facts stay its own.",
        ),
        ConfigFieldSpec(
            "backend",
            "str",
            display_name="Backend URL",
            description="Another place for the memory, such as sqlite:///memory.db or "
            "postgresql://host/database.",
            advance=True,
        ),
        ConfigFieldSpec(
            "namespace",
            "str",
            display_name="Namespace",
            description="The part of the user's memory to work in, such as one project.",
            advance=True,
        ),
        ConfigFieldSpec(
            "shared",
            "list[str]",
            display_name="Shared Memories",
            description="Other user ids, such as a handbook's, that are read and never written.",
            advance=True,
        ),
        ConfigFieldSpec(
            "metadata",
            "dict[str, Any]",
            display_name="Metadata",
            description="Your own labels, recorded on the facts.",
            advance=True,
        ),
        ConfigFieldSpec(
            "keep_input",
            "bool",
            display_name="Keep Input Text",
            default=keep_input,
            description="Let the backend keep each whole input, and not only its facts.",
            advance=True,
        ),
        ConfigFieldSpec(
            "base_url",
            "str",
            display_name="MemorySync Base URL",
            description="In place of https://api.memorysync.io.",
            advance=True,
        ),
        ConfigFieldSpec(
            "recall_timeout",
            "float",
            display_name="Recall Timeout (s)",
            default=recall_timeout,
            description="After this long, the agent goes on without memories.",
            advance=True,
        ),
        ConfigFieldSpec(
            "source",
            "str",
            display_name="Source Label",
            default=source,
            description="Recorded on the facts.",
            advance=True,
        ),
        ConfigFieldSpec(
            "store_outputs",
            "bool",
            display_name="Store Agent Outputs",
            default=store_outputs,
            description="Has no effect: a node's own output is never stored.",
            advance=True,
        ),
    )

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], *, path: str) -> Self:
        """Parse the block. The console calls this too, with `${VARIABLE}` still unexpanded."""
        given = require_mapping(data, path)
        for key in given:
            if key not in cls.FIELD_SPECS:
                near = difflib.get_close_matches(str(key), cls.FIELD_SPECS, n=1)
                known = f"Did you mean {near[0]}?" if near else f"Use {', '.join(cls.FIELD_SPECS)}."
                raise ConfigError(f"unknown key {key!r}. {known}", path)
        values = {
            key: _parse(cls.FIELD_SPECS[key], value, extend_path(path, key))
            for key, value in {"user_id": None, **given}.items()
        }
        return cls(path=path, **{key: value for key, value in values.items() if value is not None})


def _parse(spec: ConfigFieldSpec, value: object, path: str) -> Any:
    """Return the value, or None if the default applies. No message repeats it: it may be a key."""
    text = value.strip() if isinstance(value, str) else None
    if value is None or text == "":
        if spec.name in _IF_EMPTY:
            raise ConfigError(_IF_EMPTY[spec.name], path)
        return None
    if text and _SHELL_DEFAULT.search(text):
        raise ConfigError("ChatDev expands ${NAME}, but not ${NAME:-default}. Use vars:.", path)
    if text and spec.type_hint not in ("str", "list[str]") and _PLACEHOLDER.search(text):
        return None
    try:
        return _PARSERS[spec.type_hint].validate_python(value)
    except ValidationError as error:
        raise ConfigError(f"{error.errors()[0]['msg']}.", path) from None

"""Pydantic AI's messages as turns."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)

from integrations_common import Turn
from integrations_common.adapter import turn_of, unanswered


def turns_of(messages: Sequence[ModelMessage], prompt: object) -> list[Turn]:
    """Return what the user and the model said. `prompt` is what the run was started with.

    Messages have no ids, but their times stay the same through saving and loading.
    """
    turns = []
    for message in messages:
        if isinstance(message, ModelResponse):
            said = [part.content for part in message.parts if isinstance(part, TextPart)]
            turns.append(turn_of("assistant", said, message.timestamp.isoformat()))
            continue
        for part in typed(message, prompt):
            items = [part.content] if isinstance(part.content, str) else part.content
            words = [item.content if isinstance(item, TextContent) else item for item in items]
            turns.append(turn_of("user", words, part.timestamp.isoformat()))
    return turns


def new_turns(result: AgentRunResult[Any], prompt: object) -> list[Turn]:
    """Return a run's turns. A chat UI starts a run with no prompt: its history ends in one."""
    everything, new = result.all_messages(), result.new_messages()
    before = turns_of(everything[: len(everything) - len(new)], None) if prompt is None else []
    return [*unanswered(before), *turns_of(_accepted(new), prompt)]


def _accepted(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Leave out the answers that were sent back for a retry: the user never got them."""
    return [
        message
        for message, following in zip_longest(messages, messages[1:])
        if not (isinstance(message, ModelResponse) and not message.tool_calls and _retry(following))
    ]


def _retry(message: ModelMessage | None) -> bool:
    return bool(message and any(part.part_kind.startswith("retry") for part in message.parts))


def typed(request: ModelRequest, prompt: object) -> list[UserPromptPart]:
    """Leave out a tool's extra content, which travels as a user prompt beside the tool's result."""
    from_tools = any(isinstance(part, ToolReturnPart) for part in request.parts)
    return [
        part
        for part in request.parts
        if isinstance(part, UserPromptPart) and (not from_tools or part.content == prompt)
    ]

"""Putting memories into one request, and into no message history."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic_ai import InstructionPart, ModelMessage, ModelRequest, ModelResponse, UserContent
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from integrations_common.adapter import Parts, joined
from memwell_pydantic_ai.messages import typed

_PROVIDER_HOLDS_HISTORY = ("openai_previous_response_id", "openai_conversation_id")


class Request(NamedTuple):
    """What a model is sent, in the order of `Model.request`'s arguments."""

    messages: list[ModelMessage]
    settings: ModelSettings | None
    parameters: ModelRequestParameters


def showing(request: Request, parts: Parts, model: Model, prompt: object) -> Request:
    """Return a copy with the persona in the instructions, and the rest in the user's message.

    A provider that holds the history would keep that message, but it keeps no instructions.
    """
    messages, settings, parameters = request
    persona, recalled = parts
    chosen = {**(model.settings or {}), **(settings or {})}
    held = any(chosen.get(name) for name in _PROVIDER_HOLDS_HISTORY)
    if recalled and not held and (led := _led_by(recalled, messages, prompt)):
        messages, recalled = led, ""
    if text := joined(persona, recalled):
        # Dynamic parts follow the static ones, which a provider caches for all users.
        instructions = [*(parameters.instruction_parts or ()), InstructionPart(text, dynamic=True)]
        parameters = replace(parameters, instruction_parts=instructions)
    return Request(messages, settings, parameters)


def _led_by(block: str, messages: list[ModelMessage], prompt: object) -> list[ModelMessage] | None:
    """Return a copy with `block` before the user's latest words, or None if none are left."""
    for place, message in reversed(list(enumerate(messages))):
        if isinstance(message, ModelRequest) and (said := typed(message, prompt)):
            own = said[0].content
            content: str | list[UserContent]
            content = joined(block, own) if isinstance(own, str) else [block, *own]
            parts = [
                replace(said[0], content=content) if p is said[0] else p for p in message.parts
            ]
            return [*messages[:place], replace(message, parts=parts), *messages[place + 1 :]]
    return None


class PreparedModel(WrapperModel):
    """Changes each request on its way out, for releases that have no `prepare_model_request`."""

    def __init__(self, wrapped: Model, prepare: Callable[[Request], Awaitable[Request]]) -> None:
        super().__init__(wrapped)
        self._prepare = prepare

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        request = await self._prepare(Request(messages, model_settings, model_request_parameters))
        return await self.wrapped.request(*request)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncIterator[StreamedResponse]:
        request = await self._prepare(Request(messages, model_settings, model_request_parameters))
        async with self.wrapped.request_stream(*request, run_context) as stream:
            yield stream

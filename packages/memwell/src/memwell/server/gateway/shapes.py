"""TDAM's requests and replies. Unknown fields are ignored, as they are there."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from integrations_common.backends.memwell_http.wire import Items


def _not_empty(text: str) -> str:
    # `min_length` would also refuse half an emoji.
    if not text:
        raise ValueError("it must not be empty")
    return text


Required = Annotated[str, AfterValidator(_not_empty)]

_YEAR_10000 = 253_402_300_800_000


class GatewayRequest(BaseModel):
    user_id: str | None = Field(
        default=None, description="Read only with a service token, which needs it."
    )
    tenant_id: str | None = Field(default=None, description="Read only with a service token.")
    namespace: str | None = Field(
        default=None, description="A part of the user's memory. TDAM has no such field."
    )


class Message(BaseModel):
    role: str
    content: Any = Field(default=None, description="A string, or a list of `{type, text}` parts.")
    id: str | None = None
    timestamp: float | None = Field(
        default=None, ge=0, lt=_YEAR_10000, description="Epoch milliseconds."
    )


class Session(GatewayRequest):
    session_key: Required


class Capture(Session):
    user_content: Required
    assistant_content: Required
    metadata: dict[str, Any] | None = Field(
        default=None, description="Goes on each message. TDAM has no such field."
    )
    messages: Items[Message] | None = Field(
        default=None, description="Stored in place of the two texts."
    )


class GatewayRecall(Session):
    query: Required


class Search(GatewayRequest):
    query: Required
    limit: int | None = Field(default=None, ge=0, description="5 unless given; at most 1,000.")


class MemorySearch(Search):
    type: str | None = Field(default=None, description="`persona`, `episodic` or `instruction`.")
    scene: str | None = Field(default=None, description="Part of a scene's title.")


class ConversationSearch(Search):
    session_key: str | None = None


class Captured(BaseModel):
    l0_recorded: int
    scheduler_notified: bool


class Recalled(BaseModel):
    context: str
    memory_count: int
    strategy: str = Field(default="", description="Absent when nothing was recalled.")


class Results(BaseModel):
    results: str
    total: int


class MemoryResults(Results):
    strategy: str

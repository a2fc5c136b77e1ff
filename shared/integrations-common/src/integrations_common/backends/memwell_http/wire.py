"""What a memwell server and its client send each other."""

import re
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from integrations_common.contract.defaults import CONTEXT_HITS, CONTEXT_TOKENS, RECALL_SECONDS
from integrations_common.contract.ids import seed
from integrations_common.contract.types import (
    Conversation,
    Entry,
    Fact,
    Hit,
    Link,
    Scene,
    Scope,
    Source,
    Turn,
    UserSummary,
)

TOKEN = re.compile(r"memwell_(?P<account>[A-Za-z0-9]{12})[A-Za-z0-9]{40}")
"""A token names its account in the open. The last 40 characters are the secret."""

LONGEST_WAIT = 30.0
"""The seconds that one request may wait for background work; proxies cut off longer ones."""


def account_of(scope: Scope | None) -> str:
    """Return what all tokens of one user, or all service tokens, have in common."""
    return seed("account", scope.key if scope else None)[:12]


T = TypeVar("T")

Items = Annotated[list[T], Field(fail_fast=True)]
"""A list whose check stops at the first wrong item; a body can hold millions."""
Count = Annotated[int, Field(ge=0, lt=2**63)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Body(BaseModel):
    """An unknown field is refused, so an older server never ignores a namespace or a filter."""

    model_config = ConfigDict(extra="forbid")


class Request(Body):
    user_id: str | None = Field(None, description="Whose memory. A user's token implies it.")
    tenant_id: str | None = Field(None, description="With `user_id`, if the user has a tenant.")
    namespace: str | None = Field(
        None, description="Writes go into it. Reads see it and what has none. Default: all."
    )


class Filtered(Request):
    where: dict[str, Any] | None = Field(
        None, description='Matches metadata, as in {"product": "billing", "tier": {"gte": 2}}.'
    )
    since: str | None = Field(None, description="The first day or time, in ISO 8601.")
    until: str | None = Field(None, description="The last day or time, in ISO 8601.")


class Write(Request):
    last_erasure: str | None = Field(
        None,
        description="For a write that may arrive late: the id that /v1/erasure gave before it was "
        'made, or "" for none. If the user was erased since, the reply is 409. Default: the write '
        "counts as made on arrival.",
    )


class Record(Write):
    turns: Items[Turn]
    conversation_id: str = "default"
    received: datetime | None = Field(None, description="Dates turns with no `at`. Default: now.")
    facts_only: bool = Field(False, description="Keep the turns' facts, and not the turns.")
    batch_id: str | None = Field(
        None, max_length=128, description="The same on each retry, so that it is stored once."
    )


class Recall(Filtered):
    query: str
    limit: Count = 10
    conversation_id: str | None = None
    exclude: Items[str] = Field([], description="Ids of turns of that conversation to leave out.")
    timeout: Seconds = Field(RECALL_SECONDS, description="Seconds to wait for a model to load.")
    now: datetime | None = Field(None, description="When the question is asked. Default: now.")
    shared: Items[str] = Field(
        [], description="Other users of the tenant to search too. A user's token must name them."
    )


class Context(Recall):
    limit: Count = CONTEXT_HITS
    budget: Count = Field(CONTEXT_TOKENS, description="The block's largest size, in tokens.")


class Flush(Request):
    timeout: Seconds = Field(LONGEST_WAIT, description=f"Seconds; at most {LONGEST_WAIT:.0f}.")


class ListFacts(Filtered):
    include_superseded: bool = False
    include_withheld: bool = False


class OneFact(Request):
    id: str = Field(description="A fact's id.")


class Update(OneFact):
    text: str
    source: Source | None = Field(None, description="`assistant` if a model wrote the new wording.")


class ReadConversation(Request):
    conversation_id: str = "default"


class Compact(ReadConversation):
    budget: Count = Field(CONTEXT_TOKENS, description="The summary's largest size, in tokens.")
    keep: Count = Field(0, description="How many of the last turns stay as they are.")


class Remember(Write):
    text: str
    speaker: str | None = Field(None, description="The agent whose finding it is, if any.")
    source: Source | None = Field(None, description="`user` if `speaker` names a person.")
    at: datetime | None = None
    metadata: dict[str, object] | None = None
    expires_at: datetime | None = Field(None, description="From then on, no read gives it.")


class Forget(Request):
    id: str = Field(description="A hit's, a fact's or a turn's id.")
    conversation_id: str | None = None


class ForgetConversation(Request):
    conversation_id: str


class ListUsers(Body):
    tenant_id: str | None = Field(None, description="Default: every tenant, and those with none.")
    user_id: str | None = Field(None, description="Only the users with this id.")
    after: str | None = Field(None, description="The last page's `next`.")
    limit: Count = Field(100, description="1 to 1,000.")


class EraseTenant(Body):
    tenant_id: str


class Expire(Body):
    before: str = Field(description="A day or a time, in ISO 8601.")
    tenant_id: str | None = Field(None, description="Default: all users.")


class Restore(Write):
    entries: Items[Entry]
    dry_run: bool = Field(False, description="Only check that none of them would be refused.")


class Added(BaseModel):
    added: int


class Hits(BaseModel):
    hits: list[Hit]


class Recollected(Hits):
    standing: list[Fact]
    links: list[Link] = []
    searched: str | None = None


class Block(BaseModel):
    context: str


class Flushed(BaseModel):
    flushed: bool


class Pending(BaseModel):
    pending: int


class Facts(BaseModel):
    facts: list[Fact]


class Turns(BaseModel):
    turns: list[Turn]


class Conversations(BaseModel):
    conversations: list[Conversation]


class Scenes(BaseModel):
    scenes: list[Scene]


class Compacted(BaseModel):
    text: str
    covered: int
    recent: list[Turn]


class Remembered(BaseModel):
    fact: Fact


class Withheld(BaseModel):
    withheld: bool


class Forgotten(BaseModel):
    forgotten: bool


class Erased(BaseModel):
    erased: bool


class Users(BaseModel):
    users: list[UserSummary]
    next: str | None = Field(description="Null on the last page.")


class Deleted(BaseModel):
    deleted: int


class Erasure(BaseModel):
    id: str = Field(description='Changes with each erasure. It is "" if there was none.')
    seconds_ago: float | None


class Failure(BaseModel):
    error: str
    type: str = Field(description="The name of the exception that the Python client raises.")


class ExportLine(BaseModel):
    """An entry or, on the last line, `done`. An export without that line is incomplete."""

    entry: Entry | None = None
    done: bool = False


class TokenInfo(BaseModel):
    id: str
    user_id: str | None = Field(description="Null for a service token.")
    tenant_id: str | None

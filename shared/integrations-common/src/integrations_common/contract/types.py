"""The values that `Memory` and a backend pass to each other.

They are plain dataclasses, so that importing them is fast. Pydantic validates them where they are
read from JSON.
"""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from integrations_common.contract.errors import InvalidInput
from integrations_common.contract.filters import Filter
from integrations_common.contract.moments import Moment

Role = Literal["user", "assistant", "tool", "system"]
Source = Literal["user", "agent", "assistant"]
Status = Literal["holds", "ended", "withheld", "demoted"]
OnError = Literal["fallback", "raise"]
MENTION_STATUSES = ("holds", "demoted", "withheld", "echo", "reworded", "mark")
ASSISTANT = "assistant"
"""The speaker of what a model stores through a tool."""
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True, slots=True)
class Scope:
    """Whose memory it is. Both ids are matched exactly.

    `namespace` is the part of that memory in which a call works. It does not identify the user, so
    `key` and `==` leave it out. A cache of read results must therefore add the namespace to its
    key.
    """

    user_id: str
    tenant_id: str | None = None
    namespace: str | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        """One string that no other user shares."""
        return json.dumps([self.user_id, self.tenant_id])

    @classmethod
    def from_key(cls, key: str) -> "Scope":
        return cls(*json.loads(key))


@dataclass(frozen=True, slots=True)
class Turn:
    """One message. A time with no zone is UTC.

    `relayed` marks a turn in the user's role that an agent wrote: its facts are kept as its
    speaker's, never as the user's. With `finding=True` in its metadata, all of it is one fact.
    """

    role: Role
    text: str
    id: str | None = None
    speaker: str | None = None
    at: datetime | None = None
    metadata: Mapping[str, Any] | None = None
    relayed: bool = False

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise InvalidInput(f"A turn's role is one of {', '.join(ROLES)}; got {self.role!r}.")
        if not isinstance(self.text, str):
            raise InvalidInput(f"A turn's text is a string; got {type(self.text).__name__}.")
        if self.at is not None:
            object.__setattr__(self, "at", _in_utc(self.at))
        if self.relayed not in (None, False, True):
            raise InvalidInput(f"A turn's `relayed` is True or False; got {self.relayed!r}.")
        if not isinstance(self.relayed, bool):  # None, or a number from a database
            object.__setattr__(self, "relayed", bool(self.relayed))


def _in_utc(at: datetime | str) -> datetime:
    try:
        moment = datetime.fromisoformat(at) if isinstance(at, str) else at
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, AttributeError):
        raise InvalidInput(f"A turn's `at` is a datetime or ISO 8601 text; got {at!r}.") from None


@dataclass(frozen=True, slots=True)
class Batch:
    """Turns of one conversation, as one `record` call gave them.

    `received` dates the turns that have no `at`, however late the batch is delivered. The turns
    go into the batch's `namespace`, whatever the namespace of the scope that delivers it.
    """

    conversation_id: str
    turns: tuple[Turn, ...]
    received: datetime
    facts_only: bool = False
    namespace: str | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8), compare=False)
    """The same for each delivery of this batch, so that turns with no id are stored once."""
    made: Moment = field(default_factory=Moment.of_call, compare=False)
    """When `record` was called. If the user is erased after that, the batch is not stored."""
    forgotten: tuple["Entry", ...] = ()
    """Outbox only: records without text (tombstones) of turns forgotten before their delivery."""


@dataclass(frozen=True, slots=True)
class Fact:
    """Something lasting, in its speaker's own words.

    `at`, `conversation_id`, `turn_id` and `metadata` are those of its first mention. `refers_to`
    holds the earlier words that a fact such as "I'm allergic to those" needs to be understood.
    """

    id: str
    text: str
    at: datetime | None = None
    turn_id: str | None = None
    conversation_id: str | None = None
    speaker: str | None = None
    source: Source = "user"
    category: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    mentions: int = 1
    superseded_at: datetime | None = None
    superseded_by: str | None = None
    refers_to: str | None = None
    namespace: str | None = None
    expires_at: datetime | None = None
    shared: str | None = None
    """The id of the other user whose memory it is in, if it was read through `shared`."""
    status: Status = "holds"
    """`withheld` was taken back in the chat. `demoted` was once kept, and is no fact after all."""
    pinned: bool = False


@dataclass(frozen=True, slots=True)
class Outdated:
    """Words in a hit that no longer hold, and the fact that holds now, unless it was forgotten."""

    text: str
    since: datetime
    now: Fact | None = None


@dataclass(frozen=True, slots=True)
class Hit:
    """A recalled memory. `score` is in 0..1, and `forget` takes `id`.

    `place` orders the turns of one conversation, where the backend knows their order.
    """

    id: str
    kind: Literal["turn", "fact"]
    text: str
    score: float
    at: datetime | None = None
    conversation_id: str | None = None
    turn_id: str | None = None
    role: Role = "user"
    speaker: str | None = None
    source: Source = "user"
    metadata: Mapping[str, Any] = field(default_factory=dict)
    outdated: tuple[Outdated, ...] = ()
    place: int | None = None
    in_role: bool = False
    """It was said in a role play, so it tells nothing true of its speaker."""
    namespace: str | None = None
    shared: str | None = None
    """The id of the other user whose memory it is in, if it was read through `shared`."""


@dataclass(frozen=True, slots=True)
class Link:
    """A memory that a prompt block shows because of another one: the hit or fact with the id `to`.

    - An `update` is the latest later statement on the same subject. The other is never shown
      without it.
    - A `question` is the earlier turn without which the other cannot be understood.
    - A `sequel` adds to the other: its answer, how it ended, or more about a name in it.
    """

    kind: Literal["update", "question", "sequel"]
    to: str
    hit: Hit


@dataclass(frozen=True, slots=True)
class Query:
    """A recall, as a backend gets it. `exclude` holds ids of turns in `conversation_id`.

    `now` is when the question is asked, or None for the current time. `shared` holds the ids of
    other users of the same tenant, whose whole memory is searched too.
    """

    text: str
    limit: int = 10
    conversation_id: str | None = None
    exclude: frozenset[str] = frozenset()
    now: datetime | None = None
    filter: Filter | None = None
    shared: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Recollection:
    """All that one prompt block is made from. `standing` holds the persona's facts.

    `searched` is set if a vague query was joined to the turn before it, and is the joined text.
    """

    standing: tuple[Fact, ...] = ()
    hits: tuple[Hit, ...] = ()
    links: tuple[Link, ...] = ()
    searched: str | None = None


@dataclass(frozen=True, slots=True)
class Persona:
    """The short standing profile, most important first."""

    facts: tuple[Fact, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(fact.text for fact in self.facts)

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.facts)


@dataclass(frozen=True, slots=True)
class TurnRef:
    """Where a turn is."""

    conversation_id: str
    turn_id: str
    namespace: str | None = None


@dataclass(frozen=True, slots=True)
class Scene:
    """Facts and turns on one topic."""

    id: str
    title: str
    start: datetime
    end: datetime
    facts: tuple[Fact, ...] = ()
    turns: tuple[TurnRef, ...] = ()


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    turns: int
    start: datetime
    end: datetime
    namespace: str | None = None


@dataclass(frozen=True, slots=True)
class UserSummary:
    """One user, as `Admin.users` lists them. `last_active` is the time of their last write."""

    user_id: str
    tenant_id: str | None
    conversations: int
    turns: int
    facts: int
    last_active: datetime


@dataclass(frozen=True, slots=True)
class UserPage:
    """`next` continues the listing, and is None on the last page."""

    users: tuple[UserSummary, ...] = ()
    next: str | None = None


@dataclass(frozen=True, slots=True)
class Compaction:
    """A conversation's first `covered` turns in brief, and the turns after them.

    `text` is an escaped block, ready for a prompt, or `""` when nothing is compacted.
    """

    text: str = ""
    covered: int = 0
    recent: tuple[Turn, ...] = ()

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.text)


@dataclass(frozen=True, slots=True)
class Mention:
    """The characters `start:end` of an exported entry state the fact `fact_id`, or echo it.

    docs/facts.md explains the fields. A mention with no `kind` is judged again when it is restored.
    """

    fact_id: str
    start: int
    end: int
    category: str | None = None
    superseded_at: datetime | None = None
    superseded_by: str | None = None
    kind: str | None = None
    status: Literal["holds", "demoted", "withheld", "echo", "reworded", "mark"] = "holds"
    standing: int = 0
    leans: bool = False
    passing: bool = False
    pinned: bool | None = None
    spared_until: datetime | None = None

    def __post_init__(self) -> None:
        for name in ("superseded_at", "spared_until"):
            if (at := getattr(self, name)) is not None:
                object.__setattr__(self, name, _in_utc(at))
        if self.status not in MENTION_STATUSES or self.standing not in range(101):
            raise InvalidInput("A mention has an unknown status, or a standing outside 0 to 100.")


@dataclass(frozen=True, slots=True)
class Entry:
    """One record of an export: a turn, a remembered note, or the facts kept from a turn.

    `mentions` is None until the turn's facts have been extracted. An entry that was forgotten has
    no text. Its `fingerprint`, a hash, keeps it from being stored if it is sent again.
    """

    kind: Literal["turn", "note", "facts"]
    conversation_id: str | None
    turn: Turn
    fingerprint: str | None = None
    mentions: tuple[Mention, ...] | None = None
    namespace: str | None = None
    expires_at: datetime | None = None

    def __post_init__(self) -> None:
        if self.expires_at is not None:
            object.__setattr__(self, "expires_at", _in_utc(self.expires_at))


def source_of(relayed: int, speaker: str | None) -> Source:
    """Say whose words a turn in the user's role holds."""
    return "user" if not relayed else "assistant" if speaker == ASSISTANT else "agent"

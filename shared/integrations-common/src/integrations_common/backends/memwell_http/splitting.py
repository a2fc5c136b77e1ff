"""Splitting a write that is too large for one request to a memwell server."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from integrations_common.contract.ids import fingerprint, new_turns
from integrations_common.contract.limits import REQUEST_BYTES
from integrations_common.contract.types import Batch, Turn

_ROOM = REQUEST_BYTES - 64 * 1024  # the rest is for the request's other fields


def split_by_size(items: Iterable[Any]) -> Iterator[list[Any]]:
    """Group JSON values, in order, into lists that each fit a request."""
    part: list[Any] = []
    used = 0
    for item in items:
        size = len(json.dumps(item)) + 2  # no encoder writes more than this one
        if part and used + size > _ROOM:
            yield part
            part, used = [], 0
        part.append(item)
        used += size
    yield part


def with_ids(batch: Batch, history: Sequence[Turn]) -> list[Turn]:
    """Give each new turn its id now: the server cannot tell a replay from part of a batch."""
    # Forgotten turns leave gaps in a history, so its length alone could give an id in use.
    first_place = int(batch.received.timestamp() * 1e6)
    ledger = _Ledger([fingerprint(turn) for turn in history], first_place)
    return [turn for turn, _ in new_turns(batch, ledger)]


@dataclass(frozen=True, slots=True)
class _Ledger:
    prints: list[str]
    first_place: int

    def by_id(self, turn_id: str) -> None:
        """The server checks ids itself."""

    def first(self, count: int) -> list[str]:
        return self.prints[:count]

    def last(self, count: int) -> list[str]:
        return self.prints[-count:]

    def size(self) -> int:
        return self.first_place + len(self.prints)

"""Splitting a write that is too large for one request to a memwell server."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from integrations_common.contract.ids import KnownPrints, fingerprint, new_turns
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
    ledger = KnownPrints([fingerprint(turn) for turn in history])
    return [turn for turn, _ in new_turns(batch, ledger, by_call=True)]

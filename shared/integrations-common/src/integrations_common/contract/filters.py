"""Narrowing a read by metadata and by time: the arguments `where`, `since` and `until`."""

import json
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any

from integrations_common.contract import limits
from integrations_common.contract.errors import InvalidInput

Where = Mapping[str, Any]
"""`{"product": "billing", "tier": {"gte": 2}}`. All of its conditions must hold."""

When = datetime | date | str
"""A time, a day, or either as ISO 8601 text. With no zone it is UTC."""

MOST_KEYS = 16


def _same(value: Any, wanted: Any) -> bool:
    """In Python `True == 1`, but not in JSON."""
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def _among(value: Any, wanted: list[Any]) -> bool:
    return any(_same(value, each) for each in wanted)


def _contains(value: Any, wanted: Any) -> bool:
    if isinstance(value, str):
        return isinstance(wanted, str) and wanted in value
    return isinstance(value, list) and _among(wanted, value)


def sort_of(value: Any) -> type | None:
    """Numbers are ordered among numbers, and strings among strings. Nothing else has an order."""
    return {int: float, float: float, str: str}.get(type(value))


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda value, wanted: sort_of(value) is sort_of(wanted) and compare(value, wanted)


_ORDERS = ("gt", "gte", "lt", "lte")
OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _same,
    "ne": lambda value, wanted: not _same(value, wanted),
    "in": _among,
    "nin": lambda value, wanted: not _among(value, wanted),
    "gt": _ordered(operator.gt),
    "gte": _ordered(operator.ge),
    "lt": _ordered(operator.lt),
    "lte": _ordered(operator.le),
    "contains": _contains,
}


@dataclass(frozen=True, slots=True)
class Filter:
    """Make one with `Filter.of`. A key that the metadata lacks counts as null.

    `where` always names its operators: `{"product": {"eq": "billing"}}`. Both times are inclusive.
    """

    where: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(
        cls, where: Where | None = None, since: When | None = None, until: When | None = None
    ) -> "Filter | None":
        """Check a caller's arguments, and return None if they leave nothing out.

        Raises:
            InvalidInput: An operator is unknown, or a value does not suit it.
        """
        if where is None and since is None and until is None:
            return None
        first = None if since is None else moment("since", since)
        last = None if until is None else moment("until", until, time.max)
        conditions = {} if where is None else _conditions(where)
        return cls(conditions, first, last) if conditions or first or last else None

    @property
    def key(self) -> str:
        """One string for equal filters, to key a cache with."""
        return json.dumps([self.where, self.since, self.until], sort_keys=True, default=str)

    def matches_metadata(self, metadata: Mapping[str, Any]) -> bool:
        return all(
            OPERATORS[op](metadata.get(name), wanted)
            for name, tests in self.where.items()
            for op, wanted in tests.items()
        )


def moment(name: str, when: When, time_of_day: time = time.min) -> datetime:
    """Return an argument as a time in UTC. A bare day gets `time_of_day`."""
    try:
        if isinstance(when, str):
            when = (date if len(when) <= len("2025-01-31") else datetime).fromisoformat(when)
        exact = when if isinstance(when, datetime) else datetime.combine(when, time_of_day)
        return exact.astimezone(UTC) if exact.tzinfo else exact.replace(tzinfo=UTC)
    except (ValueError, OverflowError, TypeError):
        raise InvalidInput(f"`{name}` is a datetime or ISO 8601 text; got {when!r}.") from None


def _conditions(where: Where) -> dict[str, dict[str, Any]]:
    if not isinstance(where, Mapping):
        raise InvalidInput(f"`where` is a dict; got {type(where).__name__}.")
    try:  # as metadata is stored, so that a UUID or a datetime equals its stored text
        text = json.dumps(dict(where), allow_nan=False, default=_as_json)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"`where` must be JSON: {error}") from None
    limits.check_size("`where`", text, limits.METADATA_BYTES)
    conditions = {k: v if isinstance(v, dict) else {"eq": v} for k, v in json.loads(text).items()}
    if len(conditions) > MOST_KEYS:
        raise InvalidInput(f"`where` names {len(conditions)} keys; the limit is {MOST_KEYS}.")
    for name, tests in conditions.items():
        if not tests or not tests.keys() <= OPERATORS.keys():
            raise InvalidInput(
                f"The condition on {name!r} needs operators from: {', '.join(OPERATORS)}. To match "
                'a dict itself, write {"eq": {...}}.'
            )
        for op, wanted in tests.items():
            if op in ("in", "nin") and not isinstance(wanted, list):
                raise InvalidInput(f"`{op}` on {name!r} takes a list.")
            if op in _ORDERS and not sort_of(wanted):
                raise InvalidInput(f"`{op}` on {name!r} takes a number or a string.")
    return conditions


def _as_json(value: object) -> object:
    return list(value) if isinstance(value, set | frozenset) else str(value)

"""Which entries a namespace or a filter lets through, as one flag for each slot of the index.

The flags are computed from facets: columns of each entry's time, namespace and metadata. A column
is read from the store when a recall first needs it, so plain recalls pay nothing.
"""

import functools
import json
import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from cachetools import LRUCache

from integrations_common.contract.filters import MOST_KEYS, OPERATORS, sort_of
from memwell.recall.index.arrays import Array
from memwell.store import entries
from memwell.store.database import Transaction, to_micros
from memwell.store.view import View

_BYTES_A_VALUE = 200
_SORTS = (float, str)
_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Facets:
    """One user's facet columns. An entry's facets never change, so the columns only grow."""

    def __init__(self) -> None:
        self._at: Array = np.zeros(1, np.int64)
        self._namespaces = _Values()
        self._metadata: LRUCache[str, _Values] = LRUCache(2 * MOST_KEYS)

    @property
    def nbytes(self) -> int:
        columns = (self._namespaces, *list(self._metadata.values()))
        return self._at.nbytes + sum(column.nbytes for column in columns)

    def mask(self, tx: Transaction, view: View, numbers: Array) -> Array | None:
        """Say for each slot whether the view shows it. `numbers` holds each slot's entry number."""
        if view.namespace is None and view.filter is None:
            return None

        @functools.cache
        def unread(column: str, known: int) -> list[Any]:
            if known == len(numbers):
                return []
            return entries.column_after(tx, view.owner, column, int(numbers[known - 1]))

        shown = np.ones(len(numbers), bool)
        if view.namespace is not None:
            self._namespaces.extend(unread("namespace", len(self._namespaces)))
            shown &= self._namespaces.meeting({"in": [None, view.namespace]})
        if view.filter is None:
            return shown
        since, until = view.filter.since, view.filter.until
        if (since or until) and (times := unread("at", len(self._at))):
            self._at = np.append(self._at, times)
        if since:
            shown &= self._at >= to_micros(since)
        if until:
            shown &= self._at <= to_micros(until)
        parse = functools.cache(json.loads)  # for this call, so that all keys share the work
        for key, tests in view.filter.where.items():
            column = self._metadata.setdefault(key, _Values())
            column.extend(unread("metadata", len(column)), functools.partial(_value_of, parse, key))
            shown &= column.meeting(tests)
        return shown


def _value_of(parse: Callable[[str], Any], key: str, metadata: str | None) -> Any:
    return parse(metadata).get(key) if metadata else None


class _Values:
    """One value for each slot. A condition is tested on each distinct value, not on each slot."""

    def __init__(self) -> None:
        self._code_of_slot: Array = np.zeros(1, np.intp)
        self._codes: dict[Hashable, int] = {None: 0}
        self._distinct: Array = np.array([None], object)
        self._is_sort: dict[type | None, Array] = {sort: np.zeros(1, bool) for sort in _SORTS}
        self._rough: dict[type | None, Array] = {sort: _roughly(sort, [None]) for sort in _SORTS}
        self._tested: LRUCache[str, Array] = LRUCache(16)
        self._characters = 0

    def __len__(self) -> int:
        return len(self._code_of_slot)

    @property
    def nbytes(self) -> int:
        return self._code_of_slot.nbytes + len(self._codes) * _BYTES_A_VALUE + self._characters

    def extend(self, stored: list[Any], read: Callable[[Any], Any] = lambda value: value) -> None:
        if not stored:
            return
        new, codes = [], {}
        for each in set(stored):
            identity = _identity(value := read(each))
            if identity not in self._codes:
                self._codes[identity] = len(self._codes)
                self._characters += len(str(identity))
                new.append(value)
            codes[each] = self._codes[identity]
        self._code_of_slot = np.append(self._code_of_slot, [codes[each] for each in stored])
        if new:
            self._distinct = np.append(self._distinct, np.fromiter(new, object, len(new)))
            for sort, known in self._is_sort.items():
                self._is_sort[sort] = np.append(known, [sort_of(each) is sort for each in new])
                self._rough[sort] = np.append(self._rough[sort], _roughly(sort, new))

    def meeting(self, tests: Any) -> Array:
        """Say for each slot whether its value passes all tests, such as `{"gte": 2}`."""
        passed: Array = np.logical_and.reduce([self._passing(*test) for test in tests.items()])
        return passed.take(self._code_of_slot)

    def _passing(self, op: str, wanted: Any) -> Array:
        # A metadata key such as a ticket's id has as many distinct values as there are entries. So
        # the common operators are computed without a Python call for each value.
        passed = np.zeros(len(self._distinct), bool)
        options = wanted if op in ("in", "nin") else [wanted]
        if op in _ORDERS:
            sort = sort_of(wanted)
            alike, rough, bound = self._is_sort[sort], self._rough[sort], _roughly(sort, [wanted])
            passed, tied = alike & _ORDERS[op](rough, bound), alike & (rough == bound)
            passed[tied] = _ORDERS[op](self._distinct[tied], np.array(wanted, object))
        elif op != "contains" and not any(isinstance(each, list | dict) for each in options):
            known = map(self._codes.get, map(_identity, options))
            passed[[code for code in known if code is not None]] = True
            passed ^= op in ("ne", "nin")
        else:
            key = json.dumps([op, wanted])
            done = self._tested.get(key, passed[:0])
            passed[: len(done)] = done
            passed[len(done) :] = [OPERATORS[op](v, wanted) for v in self._distinct[len(done) :]]
            self._tested[key] = passed
        return passed


def _roughly(sort: type | None, values: list[Any]) -> Array:
    """Return stand-ins that NumPy compares quickly. They keep the values' order, but may tie."""
    own = [each if sort_of(each) is sort else None for each in values]
    if sort is str:
        return np.array([(each or "").encode(errors="surrogatepass") for each in own], "S24")
    return np.array([min(max(each or 0, -1e300), 1e300) for each in own], float)


def _identity(value: Any) -> Hashable:
    """Return a dict key that tells JSON values apart. As keys, `True` and `1` would be one."""
    return (json.dumps(value),) if isinstance(value, bool | list | dict) else value

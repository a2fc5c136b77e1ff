"""The stretches of time that a query names."""

import re
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from memwell.text.lexicon import MONTHS, WEEKDAYS

_EPOCH = date(1970, 1, 1).toordinal()
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + "|sept"
_NTH = r"(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"\b(?:(?P<iso>\d{4}-\d\d-\d\d)"
    rf"|(?:(?P<before>\d\d?){_NTH} (?:of )?)?(?P<month>{_MONTH})\b"
    rf"(?:\.? (?P<after>\d\d?){_NTH}\b)?(?:(?:, ?| of | )(?P<year>\d{{4}}))?"
    r"|(?P<alone>(?:19|20)\d\d))\b"
)
_COUNTS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_UNITS = {"day": 1, "week": 7, "weekend": 7, "month": 30, "year": 365}
_RELATIVE = re.compile(
    rf"\b(?:(?P<yesterday>yesterday|last night)|last (?P<weekday>{'|'.join(WEEKDAYS)})"
    rf"|(?:last|(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})(?= \w+ ago))"
    rf" (?P<unit>{'|'.join(_UNITS)})s?)\b(?! of| before)"
)
# These name a past time only in a question about the past: not in "What should I cook today?".
_SO_FAR = re.compile(
    r"\b(?:(?P<today>today|this (?:morning|afternoon|evening))|(?:this|past) (?P<unit>week|month)"
    rf"|on (?P<weekday>{'|'.join(WEEKDAYS)}))\b"
)
_PAST = re.compile(r"\b(?:did|was|were|have (?:i|we)|happened|recap|summar\w+)\b")
_MONTH_NUMBERS = {month[:3]: number for number, month in enumerate(MONTHS, 1)}
_MOST_YEARS = 10


class Period(NamedTuple):
    """The first and the last day, both included, counted in days since 1970."""

    first: int
    last: int


def may_name_time(text: str) -> bool:
    return bool(_DATE.search(text) or _RELATIVE.search(text) or _so_far(text))


def without_times(text: str) -> str:
    return _DATE.sub(" ", _RELATIVE.sub(" ", text))


def _so_far(text: str) -> list[re.Match[str]]:
    return found if (found := list(_SO_FAR.finditer(text))) and _PAST.search(text) else []


def periods(text: str, oldest: int, today: int) -> list[Period]:
    """Return the periods that lower-case `text` names.

    A date without a year gives one period for each year from the day `oldest` on, at most the last
    eleven.
    """
    latest = 1970 + (today + 1) * 4 // 1461
    years = range(max(1970 + (oldest - 1) * 4 // 1461, latest - _MOST_YEARS), latest + 1)
    found = [period for match in _DATE.finditer(text) for period in _dated(match, years)]
    found += [_relative(match, today) for match in _RELATIVE.finditer(text)]
    for match in _so_far(text):
        back = _UNITS[match["unit"]] if match["unit"] else 0
        found.append(
            _last(match["weekday"], today) if match["weekday"] else Period(today - back, today)
        )
    return found


def _last(weekday: str, today: int) -> Period:
    day = today - 1 - (today + 2 - WEEKDAYS.index(weekday)) % 7
    return Period(day, day)


def _dated(match: re.Match[str], years: range) -> Iterator[Period]:
    day = int(match["before"] or match["after"] or 0)
    month = _MONTH_NUMBERS.get((match["month"] or "")[:3], 0)
    stated = match["year"] or match["alone"]
    if match["iso"]:
        stated, month, day = match["iso"][:4], int(match["iso"][5:7]), int(match["iso"][8:])
    elif len(match[0]) == 3 and not match.string.endswith(("in ", "of "), 0, match.start()):
        return  # "may I", or someone called Jan
    for year in [int(stated)] if stated else years:
        with suppress(ValueError):  # 30 February names no day
            first = date(year, month or 1, day or 1)
            last = date(year, month or 12, day or monthrange(year, month or 12)[1])
            yield Period(first.toordinal() - _EPOCH, last.toordinal() - _EPOCH)


def _relative(match: re.Match[str], today: int) -> Period:
    if match["yesterday"]:
        return Period(today - 1, today - 1)
    if match["weekday"]:
        return _last(match["weekday"], today)
    said, unit = match["count"] or "a", _UNITS[match["unit"]]
    back = unit * (int(said) if said.isdigit() else max(1, _COUNTS.index(said)))
    return Period(today - back - unit // 2, today - back + unit // 2)

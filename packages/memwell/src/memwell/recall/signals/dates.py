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
_MONTH_NUMBERS = {month[:3]: number for number, month in enumerate(MONTHS, 1)}
_MOST_YEARS = 10


class Period(NamedTuple):
    """In days since 1970, with both ends."""

    first: int
    last: int


def may_name_time(text: str) -> bool:
    return bool(_DATE.search(text) or _RELATIVE.search(text))


def periods(text: str, oldest: int, newest: int) -> list[Period]:
    """Read lower-case text. A date without a year is in any year of the memory.

    "Last week" counts back from the newest entry, which is today in a live conversation and the
    right day in an imported one.
    """
    latest = 1970 + (newest + 1) * 4 // 1461
    years = range(max(1970 + (oldest - 1) * 4 // 1461, latest - _MOST_YEARS), latest + 1)
    found = [period for match in _DATE.finditer(text) for period in _dated(match, years)]
    return found + [_relative(match, newest) for match in _RELATIVE.finditer(text)]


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
        day = today - 1 - (today + 2 - WEEKDAYS.index(match["weekday"])) % 7
        return Period(day, day)
    said, unit = match["count"] or "a", _UNITS[match["unit"]]
    back = unit * (int(said) if said.isdigit() else max(1, _COUNTS.index(said)))
    return Period(today - back - unit // 2, today - back + unit // 2)

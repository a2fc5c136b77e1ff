"""Timing and reporting, for every benchmark here. Standard library only: the peers import it."""

import logging
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


def milliseconds(call: Callable[[T], object], inputs: Iterable[T]) -> list[float]:
    """Time one call for each input."""
    times = []
    for each in inputs:
        start = time.perf_counter()
        call(each)
        times.append(1000 * (time.perf_counter() - start))
    return times


def p95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def figure(value: float) -> str:
    """Give about three significant digits, and never an exponent."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---", *["---:"] * (len(head) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    return (
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}"
    )


def use_default_settings() -> None:
    """Drop the developer's own memwell settings, but for where the model is."""
    for name in list(os.environ):
        if name.startswith("MEMWELL_") and not name.startswith("MEMWELL_MODEL_"):
            del os.environ[name]


class Warnings(logging.Handler):
    """A recall that falls back to keywords, or to nothing, says so only in the log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.seen: list[str] = []
        logging.getLogger("memwell").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.seen.append(record.getMessage())

    def check(self) -> None:
        if self.seen:
            raise RuntimeError(f"memwell degraded, so its figures are void: {self.seen[0]}")

"""The hook as a process: whatever happens, it exits with 0 by its deadline and leaves no child.

The work runs on a thread, and the main thread ends the process. That is safe at any moment, since a
write is one transaction and unfinished background work is noted in the store.
"""

import contextlib
import json
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

DEADLINE_SECONDS = 5.0
_EXIT_SECONDS = 0.4  # for starting Python, and for noting a fault
_WRAP_UP_SECONDS = 0.6  # the work stops waiting this long before the process would end it
_RESCUE_SECONDS = 2.0  # for queueing a turn that is not yet stored, even on a very busy machine
_EVENT_BYTES = 64 * 2**20
_READING = "memwell-hook, reading an event"


def run_and_exit(arguments: list[str]) -> NoReturn:
    try:
        end = time.monotonic() + DEADLINE_SECONDS - _EXIT_SECONDS
        run = _Run(arguments, end - _WRAP_UP_SECONDS)
        logging.getLogger().addHandler(run)
        working = _started(run.work)
        _has_ended(working, end - _RESCUE_SECONDS)
        rescuing = _started(run.rescue)
        if not _has_ended(working, end):
            run.faults.append(f"It was stopped at its deadline of {DEADLINE_SECONDS:.0f} s.")
        _has_ended(rescuing, end)
        _has_ended(_started(run.report), end + _EXIT_SECONDS / 2)
    finally:
        os._exit(0)


def _started(call: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    return thread


def _has_ended(thread: threading.Thread, end: float) -> bool:
    thread.join(max(end - time.monotonic(), 0))
    return not thread.is_alive()


class _Run(logging.Handler):
    """Collects the faults that memwell logs. A host would show stderr to the user or the model."""

    def __init__(self, arguments: list[str], deadline: float) -> None:
        super().__init__(logging.WARNING)
        self.faults: list[str] = []
        self._arguments = arguments
        self._deadline = deadline
        self._steps = [_READING]
        self._rescue: Callable[[], None] = lambda: None
        self._can_rescue = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        self.faults.append(record.getMessage())

    def work(self) -> None:
        self._noting_faults(self._answer)
        self._can_rescue.set()

    def rescue(self) -> None:
        self._can_rescue.wait()
        self._noting_faults(self._rescue)

    def report(self) -> None:
        from memwell import incidents

        *passed, last = self._steps
        try:
            for step in passed:
                incidents.note(step, [])
            incidents.note(last, self.faults)
        except OSError as error:  # as on a full disk, where only stderr is left
            with contextlib.suppress(OSError):
                print(f"{last}:", *self.faults, error, file=sys.stderr, flush=True)

    def _noting_faults(self, call: Callable[[], None]) -> None:
        try:
            call()
        except Exception as error:  # noqa: BLE001 - no fault of ours may reach the host
            from integrations_common.adapter import describe

            self.faults.append(describe(error))

    def _answer(self) -> None:
        from memwell_coding_agents.hook.events import Kind, parse

        if self._arguments:
            raise ValueError("A host must run it with no argument. See `memwell-hook --help`.")
        content = sys.stdin.buffer.read(_EVENT_BYTES + 1) if sys.stdin else b""
        if len(content) > _EVENT_BYTES:
            raise ValueError(f"The event is over {_EVENT_BYTES // 2**20} MB.")
        if not (event := parse(content)):
            return
        self._steps.append(f"memwell-hook, {event.kind.value}")
        _limit_downloads(may_fetch_english=event.kind is Kind.REPLY)
        from memwell_coding_agents.hook.responding import Responder

        def give(context: str) -> None:
            output = {"hookEventName": event.name, "additionalContext": context}
            print(json.dumps({"hookSpecificOutput": output}), flush=True)

        responder = Responder(event, self._deadline)
        self._rescue = responder.rescue
        self._can_rescue.set()
        responder.respond(give)


def _limit_downloads(*, may_fetch_english: bool) -> None:
    """No prompt waits for a download, and no hook starts one of 476 MB."""
    if os.environ.get("MEMWELL_MULTILINGUAL", "").strip().lower() in ("", "auto"):
        os.environ["MEMWELL_MULTILINGUAL"] = "local"
    if not may_fetch_english:
        os.environ["HF_HUB_OFFLINE"] = "1"

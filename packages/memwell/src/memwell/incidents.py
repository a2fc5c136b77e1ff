"""Faults of programs that must not show them, such as a coding agent's hook, for `memwell doctor`.

Each step of such a program has one small file in the data folder, which holds its latest fault.
"""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from integrations_common.contract.defaults import data_folder
from integrations_common.contract.ids import seed

_MOST_CAUSES = 3
_FAILING, _PASSED = ".failing", ".passed"


class Incident(NamedTuple):
    step: str
    at: str
    cause: str
    passed: bool
    """The step has worked since."""


def note(step: str, causes: Sequence[str]) -> None:
    """Keep why a step failed or, with no causes, that it worked. A cause holds no user's text."""
    failing = _folder() / f"{seed(step)}{_FAILING}"
    if not causes:
        with suppress(FileNotFoundError):
            failing.replace(failing.with_suffix(_PASSED))
        return
    for folder in (data_folder(), failing.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    at = datetime.now(UTC).isoformat(" ", "seconds")
    cause = " ".join(list(dict.fromkeys(causes))[:_MOST_CAUSES])
    draft = failing.with_suffix(f".{secrets.token_hex(8)}")
    try:
        draft.write_text(json.dumps([step, at, cause]), "ascii")
        draft.replace(failing)
    finally:
        draft.unlink(missing_ok=True)
    failing.with_suffix(_PASSED).unlink(missing_ok=True)


def listed() -> list[Incident]:
    """Return each step's latest fault, the oldest first."""
    found = []
    for file in (*_folder().glob(f"*{_FAILING}"), *_folder().glob(f"*{_PASSED}")):
        with suppress(FileNotFoundError, ValueError):  # just renamed, or cut short by a crash
            step, at, cause = json.loads(file.read_bytes())
            found.append(Incident(step, at, cause, file.suffix == _PASSED))
    return sorted(found, key=lambda incident: incident.at)


def _folder() -> Path:
    return data_folder() / "incidents"

"""A pytest plugin: `-p integrations_common.testing.fixtures`."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import pytest

from integrations_common._policy.shared_state import close_all
from integrations_common._runtime import faults

pytest.register_assert_rewrite(
    *(
        f"{__package__}.{name}"
        for name in ("adapters", "backends", "_backend_scopes", "_backend_corrections")
    )
)

T = TypeVar("T")

_SETTINGS = ("MEMWELL_", "MEMORYSYNC_", "SYNAP_", "TDAI_")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "expects_faults: the test causes faults that are only logged"
    )


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Keep each test away from the developer's own memory and accounts."""
    for name in [name for name in os.environ if name.startswith(_SETTINGS)]:
        if name != "MEMWELL_MODEL_DIR":
            monkeypatch.delenv(name)
    # Or a foreign sentence in any test could start a download of 476 MB.
    monkeypatch.setenv("MEMWELL_MULTILINGUAL", "off")
    home = tmp_path_factory.mktemp("memwell-home")
    monkeypatch.setenv("MEMWELL_HOME", str(home))
    return home


@pytest.fixture(autouse=True)
def logged_faults(request: pytest.FixtureRequest) -> Iterator[list[Exception]]:
    """Raise at teardown what production only logs, unless the test is marked `expects_faults`."""
    seen: list[Exception] = []
    faults.listeners.append(seen.append)
    yield seen
    faults.listeners.remove(seen.append)
    close_all()  # or this test's retries would be faults of the next
    if seen and not request.node.get_closest_marker("expects_faults"):
        raise ExceptionGroup("Faults were logged and not raised", seen)


@pytest.fixture
def sqlite_url(tmp_path: Path) -> str:
    return f"sqlite:///{tmp_path / 'memory.db'}"


def eventually(check: Callable[[], T], timeout: float = 30.0) -> T:
    """Return the first true result of `check`, or fail."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            pytest.fail(f"Still false after {timeout} s: {check}")
        time.sleep(0.01)
    return result

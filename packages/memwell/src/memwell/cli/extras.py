"""Commands whose libraries come with an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from integrations_common import ConfigurationError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the step that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigurationError(
            f"This command needs the extra `{extra}` ({error.name} is missing). From a clone of "
            f"memwell, run: uv pip install './packages/memwell[{extra}]'"
        ) from error

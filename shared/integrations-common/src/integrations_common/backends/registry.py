"""Finding a backend by URL."""

import functools
import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import cast

from integrations_common.contract.backend import Backend
from integrations_common.contract.defaults import default_url
from integrations_common.contract.errors import ConfigurationError

_Factory = Callable[[str], Backend]

_GROUP = "integrations_common.backends"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]{0,31})://")


def connect(backend: str | Backend | None = None) -> Backend:
    """Return the backend at a URL, or the default one. Equal URLs and settings share one."""
    if backend is None:
        backend = default_url()
    if not isinstance(backend, str):
        if Backend not in type(backend).__mro__ and not isinstance(backend, Backend):
            raise ConfigurationError(
                f"backend is a URL, such as sqlite:///memory.db, or a Backend; "
                f"got {type(backend).__name__}."
            )
        return backend
    # The rest of the URL may hold a password, so no message repeats it.
    if not (scheme := _SCHEME.match(backend)):
        raise ConfigurationError(
            "The backend URL has no scheme. For a file, write sqlite:///relative.db or "
            "sqlite:////absolute.db."
        )
    return _factory(scheme[1].lower())(backend)


@functools.cache
def _factory(scheme: str) -> _Factory:
    # Reading every installed package's entry points would add a tenth to the default's start.
    # So this is the one place where this package names the engine; see docs/architecture.md.
    if scheme == "sqlite" and (engine := find_spec("memwell")) and engine.origin:
        return cast(_Factory, import_module("memwell.connect").connect)
    from importlib.metadata import entry_points

    known = entry_points(group=_GROUP)
    if scheme not in known.names:
        hint = "" if "sqlite" in known.names else " Install memwell for sqlite and postgresql."
        raise ConfigurationError(
            f"Unknown backend URL scheme {scheme!r}. "
            f"Known schemes: {', '.join(sorted(known.names))}.{hint}"
        )
    return cast(_Factory, known[scheme].load())

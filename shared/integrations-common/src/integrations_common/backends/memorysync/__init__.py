"""Hosted MemorySync, at `memorysync://`."""

import os
from urllib.parse import parse_qsl, unquote, urlsplit

from integrations_common._runtime.singletons import shared
from integrations_common.backends.memorysync.backend import MemorySync
from integrations_common.contract.errors import ConfigurationError

__all__ = ["KEY_VARIABLE", "MemorySync", "connect"]

KEY_VARIABLE = "MEMORYSYNC_API_KEY"
_HOSTED = "https://api.memorysync.io"
_FORM = "memorysync://[KEY@][?base_url=URL&project_id=ID]"


def connect(url: str, api_key: str | None = None, base_url: str | None = None) -> MemorySync:
    """Return this process's backend for the URL.

    Arguments override the URL, and the URL overrides environment variables.
    """
    malformed = ConfigurationError(f"A MemorySync URL has the form {_FORM}.")
    try:
        parts = urlsplit(url)
    except ValueError:
        raise malformed from None
    written_key, has_key, host = parts.netloc.rpartition("@")
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    stray = host or parts.path.strip("/") or parts.fragment
    if stray or options.keys() - {"base_url", "project_id"} or not all(options.values()):
        raise malformed
    if api_key is None:
        api_key = unquote(written_key) if has_key else os.environ.get(KEY_VARIABLE, "")
    if not (key := api_key.strip()):
        raise ConfigurationError(
            f"The MemorySync key is missing or empty. Set {KEY_VARIABLE}, or write memorysync://KEY@."
        )
    address = base_url or options.get("base_url") or os.environ.get("MEMORYSYNC_BASE_URL")
    account = ((address or _HOSTED).strip().rstrip("/"), key, options.get("project_id"))
    return shared(("memorysync", *account), lambda: MemorySync(*account))

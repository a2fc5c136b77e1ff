"""A TencentDB Agent Memory gateway, at `tdam+http(s)://`."""

import os

import httpx

from integrations_common._runtime.singletons import shared
from integrations_common.backends.tdam.backend import Tdam
from integrations_common.contract import limits
from integrations_common.contract.errors import ConfigurationError

__all__ = ["Tdam", "connect"]


def connect(url: str) -> Tdam:
    """Return the gateway at `tdam+http(s)://USER[:KEY]@host[:port][/prefix]`."""
    try:
        given = httpx.URL(url.partition("+")[2])
    except httpx.InvalidURL:
        given = httpx.URL()
    # No message repeats the URL, since the key may be anywhere in a mistyped one.
    if not given.host or not given.username or given.query or given.fragment:
        raise ConfigurationError(
            "A TDAM gateway keeps no users apart, so its URL names its one user: "
            "tdam+http(s)://USER[:KEY]@host[:port][/path]."
        )
    user = limits.check_id("The user in a TDAM URL", given.username, ConfigurationError)
    key = (given.password or os.environ.get("TDAI_GATEWAY_API_KEY", "")).strip()
    base = str(given.copy_with(userinfo=b"")).rstrip("/")
    return shared(("tdam", base, user, key), lambda: Tdam(base, user, key))

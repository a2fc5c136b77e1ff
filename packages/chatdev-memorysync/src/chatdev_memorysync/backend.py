"""Which backend a store's config asks for."""

import os

from chatdev_memorysync.config import AUTO, MemorySyncMemoryConfig
from integrations_common import Backend, ConfigurationError, connect
from integrations_common.backends import memorysync

_SCHEME = "memorysync://"


def backend_for(config: MemorySyncMemoryConfig) -> Backend:
    """Return the backend. A config that points two ways is an error, never a guess."""
    key = None if config.api_key == AUTO else config.api_key
    names_memorysync = bool(key or config.base_url)
    url = config.backend
    # An empty variable counts too, and is refused: it is a secret that failed to arrive.
    if not url and (names_memorysync or memorysync.KEY_VARIABLE in os.environ):
        url = _SCHEME
    if url and url.lower().startswith(_SCHEME):
        return memorysync.connect(url, key, config.base_url)
    if names_memorysync:
        raise ConfigurationError(
            "api_key and base_url are for MemorySync, but backend names another place. "
            "Remove one or the other."
        )
    backend = connect(url)
    if not backend.keeps_facts_only and not config.keep_input:
        raise ConfigurationError(
            f"{backend.name} would keep each input's whole text, and not only its facts. "
            "Set keep_input: true to allow that, or choose another backend."
        )
    return backend

"""Opening the backend for a Synap account, from the environment or from an SDK object."""

import os
from urllib.parse import parse_qsl, urlsplit

from integrations_common._runtime.singletons import shared
from integrations_common.contract.errors import ConfigurationError

try:
    from maximem_synap import MaximemSynapSDK, SynapError
except ImportError as error:
    raise ConfigurationError(
        "The Synap backend needs the vendor's SDK: pip install 'maximem-synap>=0.6.9,<0.7'"
    ) from error

from integrations_common.backends.synap.backend import SynapBackend
from integrations_common.backends.synap.client import Account, Client

_VARIABLES = ("API_KEY", "INSTANCE_ID", "BASE_URL", "GRPC_HOST", "GRPC_PORT", "GRPC_USE_TLS")


def connect(url: str) -> SynapBackend:
    """Return the backend that the SDK's own environment variables name."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    if parts.netloc or parts.path.strip("/") or options.keys() - {"mode", "style"}:
        raise ConfigurationError(
            "Write synap://, or synap://?mode=fast&style=structured. The key and the address "
            "come from SYNAP_API_KEY and SYNAP_BASE_URL."
        )
    key = ("synap", *(os.environ.get(f"SYNAP_{name}") for name in _VARIABLES))
    try:
        client = shared(key, lambda: Client(Account.of(MaximemSynapSDK(_force_new=True))))
    except SynapError as error:
        raise ConfigurationError(f"A SYNAP_ variable is wrong: {error}") from None
    return SynapBackend.on(client, **options)


def for_sdk(sdk: MaximemSynapSDK) -> SynapBackend:
    """Return the backend with this SDK's key and settings. The object itself is never called."""
    account = Account.of(sdk)
    client = shared(account, lambda: Client(account))
    client.owner = sdk
    return SynapBackend.on(client)

"""Synap, through its makers' SDK: `synap://`, or `for_sdk(MaximemSynapSDK(...))`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from integrations_common.backends.synap.accounts import connect, for_sdk
    from integrations_common.backends.synap.backend import SynapBackend
    from integrations_common.backends.synap.wire import conversation_uuid

__all__ = ["SynapBackend", "connect", "conversation_uuid", "for_sdk"]


def __getattr__(name: str) -> Any:
    """Load the SDK on first use. `error` and `listening` are imported by programs without it."""
    if name not in __all__:
        raise AttributeError(name)
    accounts = import_module(f"{__name__}.accounts")  # it explains a missing SDK
    return getattr(
        import_module(f"{__name__}.wire") if name == "conversation_uuid" else accounts, name
    )

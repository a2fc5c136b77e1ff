"""Whether the first write to Synap opens its live stream. Importing this loads no SDK."""

import os

_CHOICE = "_memwell_auto_listen"
_OFF = ("0", "false", "no", "off")


def set_auto_listen(sdk: object, enabled: bool) -> None:
    """Allow or forbid the stream for a `MaximemSynapSDK`, or for the backend of a `synap://` URL.

    It overrides `SYNAP_AUTO_LISTEN`, and holds from the next write on.
    """
    setattr(sdk, _CHOICE, bool(enabled))


def auto_listen(*owners: object) -> bool:
    """Return the `set_auto_listen` choice of the first owner that has one.

    If none has, `SYNAP_AUTO_LISTEN` decides. The default is on.
    """
    default = os.environ.get("SYNAP_AUTO_LISTEN", "").strip().lower() not in _OFF
    return next((getattr(each, _CHOICE) for each in owners if hasattr(each, _CHOICE)), default)

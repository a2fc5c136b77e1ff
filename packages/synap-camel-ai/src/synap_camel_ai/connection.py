"""From the arguments that Synap's integrations take to a `Memory`, and back to their error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias, get_args

from integrations_common import Backend, ConfigurationError, Memory, SynapIntegrationError, connect
from integrations_common.adapter import Adapter, Chat, Id, redact, storable, strip_blocks

Source: TypeAlias = Any
"""A `MaximemSynapSDK`, a backend URL, a `Backend`, or None for the default backend."""

Mode = Literal["accurate", "fast"]
Style = Literal["narrative", "structured", "bullet_points"]


def backend_of(
    sdk: Source, backend: Source = None, mode: Mode | None = None, style: Style | None = None
) -> Backend:
    """Return the backend. `mode` and `style` mean something to Synap alone."""
    if sdk is not None and backend is not None:
        raise ConfigurationError("Give the first argument or backend=, not both.")
    for name, value, choices in (("mode", mode, Mode), ("style", style, Style)):
        if value not in (None, *get_args(choices)):
            raise ConfigurationError(f"{name} is one of {get_args(choices)}; got {value!r}.")
    source = backend if sdk is None else sdk
    if any(kind.__name__ == "MaximemSynapSDK" for kind in type(source).__mro__):
        from integrations_common.backends.synap import for_sdk  # it loads gRPC

        source = for_sdk(source)
    found = connect(source)
    tuned = getattr(found, "tuned", None)
    return tuned(mode, style) if tuned else found


def chat_of(backend: Backend, user_id: Id | None, customer_id: Id | None, **options: Any) -> Chat:
    """Check the options, and return the user's memory with the metadata for what it stores."""
    tenant = None if customer_id == "" else customer_id
    return Adapter(backend, user_id=user_id, tenant_id=tenant, **options).chat()


def memory_of(
    backend: Backend, user_id: Id | None, customer_id: Id | None, **options: Any
) -> Memory:
    return chat_of(backend, user_id, customer_id, **options).memory


def as_stored(memory: Memory, text: str) -> str:
    """Return a turn's text as the backend has it."""
    text = strip_blocks(storable(text))
    return redact(text) if memory.redact else text


@contextmanager
def raising(operation: str, memory: Memory, **context: object) -> Iterator[None]:
    """Turn any failure of ours into a `SynapIntegrationError`."""
    try:
        yield
    except Exception as error:
        about = {"user_id": memory.scope.user_id, **context}
        raise SynapIntegrationError(f"camel_ai.{operation}", str(error), about) from error

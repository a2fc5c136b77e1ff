"""OpenTelemetry spans for recalls and writes. They hold ids, counts and scores, and never text.

OpenTelemetry is never imported here. It is used only if the host has imported it.
"""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar, cast

from integrations_common.contract.backend import Backend
from integrations_common.contract.types import Batch, Hit, Scope

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])

_current: ContextVar[Any] = ContextVar("memwell_span", default=None)
_UNTRACED = nullcontext()


def span(name: str, backend: Backend, scope: Scope) -> AbstractContextManager[None]:
    """Make the block a span, as a child of the host's current span."""
    trace = sys.modules.get("opentelemetry.trace")
    if not hasattr(trace, "get_tracer"):  # also while another thread is still importing it
        return _UNTRACED
    return _span(trace, name, backend, scope)


def traced(method: Method) -> Method:
    """Make each call of a method of `Memory` a span with the method's name."""

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        with span(method.__name__, self.backend, self.scope):
            return method(self, *args, **kwargs)

    return cast(Method, call)


def note(**attributes: object) -> None:
    """Add attributes to the span of the call in progress, if it has one."""
    if (current := _current.get()) and current.is_recording():
        current.set_attributes({f"memwell.{k}": v for k, v in attributes.items() if v is not None})


def note_hits(hits: Sequence[Hit]) -> None:
    if _current.get():
        note(hit_ids=[hit.id for hit in hits], hit_scores=[float(hit.score) for hit in hits])


def note_batch(batch: Batch) -> None:
    if _current.get():
        ids = [turn.id for turn in batch.turns if turn.id]
        note(conversation_id=batch.conversation_id, turns=len(batch.turns), turn_ids=ids)


def degraded(reason: str) -> None:
    """Note that the call gave less than it would on a healthy day."""
    note(degraded=True, degraded_reason=reason)


def carried(call: Callable[[], T]) -> Callable[[], T]:
    """Return `call` for running on another thread, inside the current span."""
    if not (current := _current.get()):
        return call

    def within() -> T:
        _current.set(current)
        quiet = {"record_exception": False, "set_status_on_exception": False}
        with sys.modules["opentelemetry.trace"].use_span(current, **quiet):
            return call()

    return lambda: copy_context().run(within)


@contextmanager
def _span(trace: Any, name: str, backend: Backend, scope: Scope) -> Iterator[None]:
    # An exception's message is left out: one from a library could quote a memory.
    with _tracer(trace).start_as_current_span(
        f"memwell.{name}", record_exception=False, set_status_on_exception=False
    ) as started:
        token = _current.set(started if started.is_recording() else None)
        who = {"user_id": scope.user_id, "tenant_id": scope.tenant_id, "namespace": scope.namespace}
        note(backend=backend.name, degraded=False, **who)
        try:
            yield
        except Exception as error:
            degraded("failed")
            started.set_attribute("error.type", type(error).__name__)
            started.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            _current.reset(token)


@functools.cache
def _tracer(trace: Any) -> Any:
    """A tracer that is made before the host sets its provider switches to that provider later."""
    return trace.get_tracer("memwell")

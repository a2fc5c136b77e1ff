"""The awaitable twins of blocking calls: `arecord` for `record`, and so on."""

import contextlib
import contextvars
import functools
import time
from collections.abc import Callable, Coroutine
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from integrations_common._runtime import deadlines
from integrations_common._runtime.threads import Pool
from integrations_common.contract.moments import Moment, made_at

P = ParamSpec("P")
T = TypeVar("T")

# Most of these threads only wait. There are enough that calls which wait, such as `aflush`, do not
# keep a thread from one that is quick.
_pool = Pool("memwell-async", 2048, share=64)
# These writes are dated when they are called, not when they get a thread. So a write is dropped if
# its user is erased while it waits.
_WRITES = ("record", "remember", "restore", "store")


def threaded(call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Return the awaitable twin of a blocking function.

    The twin of a method, as in `arecord = threaded(record)`, calls a subclass's override of it.
    """
    is_method = isinstance(call, FunctionType) and call.__code__.co_varnames[:1] == ("self",)

    @functools.wraps(call)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        import asyncio  # already loaded by whoever awaits; a blocking caller need not pay for it

        called_at, context = time.monotonic(), contextvars.copy_context()
        made = Moment.of_call()

        def run() -> T:
            deadlines.queued.set(time.monotonic() - called_at)
            if not is_method:
                return call(*args, **kwargs)
            with made_at(made) if call.__name__ in _WRITES else contextlib.nullcontext():
                result: T = getattr(args[0], call.__name__)(*args[1:], **kwargs)
                return result

        key = (call, id(args[0])) if is_method else None
        return await asyncio.wrap_future(_pool.submit(lambda: context.run(run), key))

    return twin

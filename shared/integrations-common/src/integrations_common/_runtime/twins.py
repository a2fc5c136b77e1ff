"""The awaitable twins of blocking calls: `arecord` for `record`, and so on."""

import contextvars
import functools
import time
from collections.abc import Callable, Coroutine
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from integrations_common._runtime import deadlines
from integrations_common._runtime.threads import Pool

P = ParamSpec("P")
T = TypeVar("T")

# Most of these threads only wait. There are enough that calls which wait, such as `aflush`, do not
# keep a thread from one that is quick.
_pool = Pool("memwell-async", 2048, share=64)


def threaded(call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Return the awaitable twin of a blocking function.

    The twin of a method, as in `arecord = threaded(record)`, calls a subclass's override of it.
    """
    is_method = isinstance(call, FunctionType) and call.__code__.co_varnames[:1] == ("self",)

    @functools.wraps(call)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        import asyncio  # already loaded by whoever awaits; a blocking caller need not pay for it

        called_at, context = time.monotonic(), contextvars.copy_context()

        def run() -> T:
            deadlines.queued.set(time.monotonic() - called_at)
            if is_method:
                result: T = getattr(args[0], call.__name__)(*args[1:], **kwargs)
                return result
            return call(*args, **kwargs)

        key = (call, id(args[0])) if is_method else None
        return await asyncio.wrap_future(_pool.submit(lambda: context.run(run), key))

    return twin

"""An SDK object of our own, on an event loop of our own, for callers that block.

The application's SDK object is only read for its settings. It cannot be used for calls: its stream
and telemetry are tied to the event loop that started them, its cache confuses users of two
different customers, and its retries repeat writes.
"""

import asyncio
import contextlib
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from maximem_synap import MaximemSynapSDK, SDKConfig, SynapError
from maximem_synap.transport.http_client import HTTPTransport

from integrations_common._runtime.fork import ForkAware
from integrations_common._runtime.http import REQUEST_SECONDS
from integrations_common._runtime.threads import Pool
from integrations_common.backends.synap.stream import Stream
from integrations_common.backends.synap.wire import translated
from integrations_common.contract.defaults import data_folder
from integrations_common.contract.errors import ConfigurationError, DeadlineExceeded
from integrations_common.contract.ids import seed

T = TypeVar("T")

_CLOSE_SECONDS = 3.0


@dataclass(frozen=True, slots=True)
class Account:
    """All that says where an SDK object would connect, and as whom."""

    key: str = field(repr=False)
    instance_id: str
    base_url: str
    config: str

    @classmethod
    def of(cls, sdk: MaximemSynapSDK) -> "Account":
        key = (sdk._api_key or os.environ.get("SYNAP_API_KEY", "")).strip()
        if not key:
            raise ConfigurationError("Synap needs a key: set SYNAP_API_KEY, or pass api_key=.")
        if not (key.isascii() and key.isprintable()):
            raise ConfigurationError("The key for Synap holds a character that no header can.")
        base_url = sdk._config.api_base_url or HTTPTransport.DEFAULT_BASE_URL
        if not base_url.startswith(("http://", "https://")):
            raise ConfigurationError("The address of Synap must be an http(s):// URL.")
        # Not `sdk.instance_id`, which changes when the application initializes its object.
        given = sdk._registry_key or ""
        instance = given if given.startswith("inst_") else os.environ.get("SYNAP_INSTANCE_ID", "")
        return cls(key, instance, base_url, sdk._config.model_dump_json())

    @property
    def destination(self) -> str:
        return f"synap:{seed(self.base_url.rstrip('/'), self.instance_id or self.key)}"

    def new_sdk(self) -> MaximemSynapSDK:
        config = SDKConfig.model_validate_json(self.config)
        config.api_base_url = self.base_url
        config.cache_backend = config.retry_policy = None
        config.sdk_st_authoritative = False
        config.storage_path = str(data_folder() / "synap")  # apart from the application's journal
        return MaximemSynapSDK(self.instance_id, self.key, config, _force_new=True)


class _Resolver(ThreadPoolExecutor):
    """Looks up host names for the loop. The default executor refuses work while Python exits."""

    _pool = Pool("memwell-synap-dns", 8)

    def submit(self, call: Callable[..., T], /, *args: Any, **named: Any) -> Future[T]:
        return self._pool.submit(lambda: call(*args, **named))


class Client(ForkAware):
    """Runs the SDK on a private event loop.

    Use `stream`, and the SDK object that `call` passes in, only on that loop.
    """

    def __init__(self, account: Account) -> None:
        self.account = account
        self.owner: object = None
        """The application's SDK object, which `set_auto_listen` may have marked."""
        super().__init__()
        self._running_loop()  # now, because Python starts no thread once it is exiting

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting: asyncio.Task[MaximemSynapSDK] | None = None
        self.stream = Stream()

    def call(
        self, use: Callable[[MaximemSynapSDK], Awaitable[T]], seconds: float = REQUEST_SECONDS
    ) -> T:
        """Return what `use` makes of a ready SDK, or raise one of our errors within `seconds`."""

        async def run() -> T:
            async with asyncio.timeout(seconds):
                return await use(await self._sdk())

        future = asyncio.run_coroutine_threadsafe(run(), self._running_loop())
        try:
            return future.result(seconds + _CLOSE_SECONDS)
        except DeadlineExceeded:
            raise
        except TimeoutError:
            raise DeadlineExceeded(f"Synap did not answer within {seconds:.1f} s.") from None
        except SynapError as error:
            raise translated(error, self.account.key) from None
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            unreadable = SynapError(f"Its reply could not be read ({type(error).__name__}).")
            raise translated(unreadable, self.account.key) from error

    def close(self) -> None:
        with self._lock:
            loop, starting, stream = self._loop, self._starting, self.stream
            self._loop, self._starting, self.stream = None, None, Stream()
        if loop:
            with contextlib.suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(_stop(starting, stream), loop).result(
                    _CLOSE_SECONDS
                )
            loop.call_soon_threadsafe(loop.stop)

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if not self._loop:
                loop = asyncio.new_event_loop()
                loop.set_default_executor(_Resolver())
                threading.Thread(
                    target=_run, args=[loop], name="memwell-synap", daemon=True
                ).start()
                self._loop = loop
            return self._loop

    async def _sdk(self) -> MaximemSynapSDK:
        task = self._starting
        if not task or (task.done() and (task.cancelled() or task.exception())):
            task = self._starting = asyncio.create_task(self._start())
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        # Shielded, so that a slow start goes on after the recall that began it has given up.
        return await asyncio.shield(task)

    async def _start(self) -> MaximemSynapSDK:
        sdk = self.account.new_sdk()
        async with asyncio.timeout(REQUEST_SECONDS):
            await sdk.initialize()
        telemetry: Any = sdk._telemetry_collector
        telemetry.enabled, telemetry.transport_callback = False, None
        telemetry._flush_task.cancel()
        if not sdk.instance_id:
            # `initialize` hides why it could not learn the account, so ask again to hear why.
            try:
                async with asyncio.timeout(REQUEST_SECONDS):
                    transport: Any = sdk._http_transport
                    await transport.get("/api/v1/auth/whoami", await sdk._get_auth_context())
                raise SynapError("It did not say which instance the key belongs to.")
            finally:
                await sdk.shutdown()
        return sdk


def _run(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()


async def _stop(starting: asyncio.Task[MaximemSynapSDK] | None, stream: Stream) -> None:
    await stream.close()
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
    if starting and not starting.cancelled() and not starting.exception():
        await starting.result().shutdown()

"""The live stream, on which a turn counts as delivered only once it is acknowledged.

The SDK returns from a send at once, does not expose acknowledgements, and resends events from a
journal of its own. Here the outbox does the resending and needs the acknowledgements, so this
module hooks into the SDK's private transport.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Awaitable, Callable
from typing import Any

from maximem_synap import MaximemSynapSDK, SynapError
from maximem_synap.transport.grpc_client import StreamState

from integrations_common._runtime import faults
from integrations_common.contract.errors import BackendUnavailable, DeadlineExceeded, Refused

OPEN_SECONDS = 1.0
"""How long a write waits for the stream to open before using REST. The opening then continues."""
ACK_SECONDS = 5.0
REOPEN_SECONDS = 30.0
"""How long writes stay on REST after the stream could not open."""

_BRIEF_SECONDS = 0.5
_EVENT_ID = "memwell_event_id"

Send = Callable[[dict[str, str]], Awaitable[None]]
"""Makes one of the SDK's event calls, with this metadata."""

# gRPC's own fork handlers restart its threads in the child, where they crash the process at random.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")


class Stream:
    _process: int | None = None
    """The id of the first process to use gRPC. A forked child of that process cannot use gRPC."""

    def __init__(self) -> None:
        self.in_doubt: set[str] = set()
        """Turns that were sent and not acknowledged. REST would store them a second time."""
        self._sdk: MaximemSynapSDK | None = None
        self._opening: asyncio.Task[None] | None = None
        self._closing = asyncio.Lock()
        self._tried_at = 0.0
        self._closed_until = 0.0
        self._answers: dict[str, asyncio.Future[bool]] = {}
        self._complaints = 0

    async def ready(self, sdk: MaximemSynapSDK, *, insist: bool = False) -> bool:
        """Open the stream if need be, and say whether it is open."""
        Stream._process = Stream._process or os.getpid()
        if Stream._process != os.getpid():
            return False
        due = insist or time.monotonic() >= self._closed_until
        if due and not self._opening and not self.is_open:
            self._tried_at = time.monotonic()
            self._opening = asyncio.create_task(self._open(sdk))
        if self._opening:
            left = self._tried_at + OPEN_SECONDS - time.monotonic()
            await asyncio.wait([self._opening], timeout=ACK_SECONDS if insist else max(left, 0))
        return self.is_open

    async def deliver(self, event_id: str, send: Send) -> None:
        """Send a turn, and return once the server has taken it. A retry reuses `event_id`."""
        answer = self._answers[event_id] = asyncio.get_running_loop().create_future()
        complaints = self._complaints
        try:
            async with asyncio.timeout(ACK_SECONDS):
                await send({_EVENT_ID: event_id})
                if not await answer:
                    raise BackendUnavailable("Synap's stream broke before it acknowledged a turn.")
        except TimeoutError:
            if self._complaints > complaints:
                self.in_doubt.discard(event_id)
                raise Refused("Synap answered a turn on its stream with an error.") from None
            await self.close()
            raise DeadlineExceeded("Synap did not acknowledge a turn on its stream.") from None
        finally:
            self._answers.pop(event_id, None)

    async def mention(self, send: Send) -> None:
        """Send an event that is not worth waiting for."""
        with contextlib.suppress(TimeoutError, SynapError):
            await asyncio.wait_for(send({}), _BRIEF_SECONDS)

    async def close(self) -> None:
        sdk, self._sdk = self._sdk, None
        self._lost()
        async with self._closing:  # the next stream must not open until this one is gone
            if sdk and (transport := sdk._grpc_transport):
                transport.CLOSE_GRACE = _BRIEF_SECONDS / 2
                transport._unacked.clear()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(sdk.instance.stop_listening(), 2 * _BRIEF_SECONDS)
                transport._shutdown_event.set()
                if transport._channel:
                    await transport._channel.close()

    @property
    def is_open(self) -> bool:
        return bool(self._sdk and not self._opening and self._sdk.instance.is_listening)

    async def _open(self, sdk: MaximemSynapSDK) -> None:
        try:
            await self.close()
            self._sdk = sdk
            await sdk.instance.listen(on_disconnect=lambda _: self._lost())
            self._take_over(sdk)
            await _probe(sdk._grpc_transport)
        except Exception as error:  # noqa: BLE001 - whatever the cause, REST is the answer
            self._closed_until = time.monotonic() + REOPEN_SECONDS
            faults.logger.info("Synap's stream did not open: %s", faults.describe(error))
            await self.close()
        finally:
            self._opening = None

    def _take_over(self, sdk: MaximemSynapSDK) -> None:
        transport: Any = sdk._grpc_transport
        transport._journal._disabled = True
        if getattr(sdk, "_user_context_isolation", None) != "equals_customer":
            transport.on_message = None  # the SDK files pushed memories by user, not by customer
        send, on_ack, on_signal = (
            transport.send,
            transport._handle_event_ack,
            transport._handle_signal,
        )

        async def stamped(message: dict[str, Any]) -> None:
            if event_id := message["metadata"].pop(_EVENT_ID, None):
                if not transport.is_connected:
                    raise BackendUnavailable("Synap's stream closed before a turn was sent.")
                message["event_id"] = event_id
                self.in_doubt.add(event_id)
            await send(message)

        def acknowledged(ack: Any) -> None:
            on_ack(ack)
            for event_id in ack.event_ids:
                self.in_doubt.discard(event_id)
                self._settle(event_id, True)

        def signalled(signal: Any) -> None:
            self._complaints += signal.signal_type == "error"
            on_signal(signal)

        async def disconnected(_reason: str) -> None:
            # In place of reconnecting and replaying: the next write opens a new stream.
            transport._state = StreamState.CLOSED
            transport._shutdown_event.set()
            self._lost()

        transport.send = stamped
        transport._handle_disconnect = disconnected
        transport._handle_event_ack = acknowledged
        transport._handle_signal = signalled

    def _lost(self) -> None:
        for event_id in list(self._answers):
            self._settle(event_id, False)

    def _settle(self, event_id: str, taken: bool) -> None:
        if (answer := self._answers.get(event_id)) and not answer.done():
            answer.set_result(taken)


async def _probe(transport: Any) -> None:
    """Raise if the server turns the stream down, which it does only after `listen` returns."""
    before, deadline = transport._last_pong_time, time.monotonic() + _BRIEF_SECONDS
    await transport._send_heartbeat()
    while transport._last_pong_time == before and time.monotonic() < deadline:
        await asyncio.sleep(0.005)
        if not transport.is_connected:
            raise BackendUnavailable("The server ended it.")

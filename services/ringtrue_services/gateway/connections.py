"""Reads each socket, passes its frames to a parser, and hands the messages to a chunk writer.

Every protocol takes this one path, and so has the same limits and ends its calls in the same way.
If the peer ends a call in good order, it closes with the verdict on what was heard. If the stream
stops in any other way, the call is deferred, since the caller may still be talking.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeVar

from ringtrue.wire.chunk import CallKey
from ringtrue_services.gateway.alarm import Alarm
from ringtrue_services.gateway.keepalive import enable_tcp_keepalive, peer_vanished
from ringtrue_services.gateway.metrics import GatewayMetrics
from ringtrue_services.gateway.protocols import (
    Audio,
    Deadline,
    End,
    Frame,
    Gap,
    Message,
    Parser,
    Reply,
    Start,
)
from ringtrue_services.gateway.publisher import ChunkWriter, RedisPublisher
from ringtrue_services.gateway.refusal import Cause, MalformedError, RefusedError
from ringtrue_services.settings import GatewaySettings

logger = logging.getLogger(__name__)

_START_SECONDS = 10
_STOP_SECONDS = 2
_READY_SHARE = 0.9  # the rest is for calls that arrive before the load balancer has noticed
_TCP_READ_BYTES = 64 << 10

Frame_co = TypeVar("Frame_co", covariant=True)

SendEvents = Callable[[ChunkWriter], Coroutine[None, None, None]]
"""Sends a call's events back to its peer, and returns when the call has closed."""

SendReply = Callable[[str], Awaitable[object]]


class Transport(Protocol[Frame_co]):
    async def accept(self) -> None: ...

    async def receive(self) -> Frame_co | None:
        """Return the next frame, or None once the peer has closed the connection normally.

        Raise `ConnectionAbortedError` if it has closed in any other way.
        """

    async def close(self, refusal: RefusedError | None) -> None: ...


class Connections:
    """Admits connections up to the gateway's limits, and drains them when it stops."""

    def __init__(
        self, settings: GatewaySettings, publisher: RedisPublisher, metrics: GatewayMetrics
    ) -> None:
        self._settings = settings
        self._publisher = publisher
        self._metrics = metrics
        self._open: set[_Connection[Any]] = set()
        self._is_draining = False
        self._drained = asyncio.Event()

    async def serve(
        self,
        transport: Transport[Frame],
        parser: Parser[Frame],
        authorize: Callable[[], None],
        send_events: SendEvents | None = None,
        send_reply: SendReply | None = None,
    ) -> None:
        """Handle one socket from its handshake to its close."""
        idle_seconds = self._settings.socket_idle_seconds
        connection = _Connection(
            transport, parser, self._publisher, idle_seconds, send_events, send_reply
        )
        refusal = None
        try:
            authorize()
            self._check_capacity()
            self._open.add(connection)
            self._metrics.connections.labels(parser.name).inc()
            with self._metrics.open_connections.labels(parser.name).track_inprogress():
                await connection.run()
        except RefusedError as error:
            refusal = error
            key = connection.writer.key if connection.writer else None
            self.record_refusal(parser.name, refusal, key)
        finally:
            self._open.discard(connection)
            if self._is_draining and not self._open:
                self._drained.set()
        await transport.close(refusal)

    def why_not_ready(self) -> str | None:
        """Say why a load balancer should send new calls elsewhere, if it should."""
        try:
            self._check_capacity()
        except RefusedError as refusal:
            return str(refusal)
        if len(self._open) >= _READY_SHARE * (limit := self._settings.max_connections):
            return f"{len(self._open)} of {limit} connections are open"
        return None

    def record_refusal(
        self, protocol: str, refusal: RefusedError, key: CallKey | None = None
    ) -> None:
        cause = refusal.cause.label
        self._metrics.refusals.labels(protocol, cause).inc()
        fields = {"protocol": protocol, "cause": cause} | (key._asdict() if key else {})
        logger.warning("Refused: %s", refusal, extra=fields)

    async def drain(self) -> None:
        """Refuse new connections, wait for the open ones to end, and stop those that do not."""
        self._is_draining = True
        if self._open:
            logger.warning("Waiting for %d connections to end", len(self._open))
        await self._wait_until_drained(self._settings.drain_seconds)
        for connection in self._open:
            connection.stop(_stopping())
        await self._wait_until_drained(_STOP_SECONDS)

    async def _wait_until_drained(self, seconds: float) -> None:
        if self._open:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._drained.wait()

    def _check_capacity(self) -> None:
        if self._is_draining:
            raise _stopping()
        if len(self._open) >= (limit := self._settings.max_connections):
            raise RefusedError(Cause.TOO_MANY, f"{limit} connections are open already")
        if self._publisher.is_full:
            raise RefusedError(Cause.TOO_MANY, "Redis is away, and the buffer is full")


class _Connection(Generic[Frame]):
    """One socket and its call."""

    def __init__(
        self,
        transport: Transport[Frame],
        parser: Parser[Frame],
        publisher: RedisPublisher,
        idle_seconds: float,
        send_events: SendEvents | None,
        send_reply: SendReply | None,
    ) -> None:
        self.writer: ChunkWriter | None = None
        self._transport = transport
        self._parser = parser
        self._publisher = publisher
        self._idle_seconds = idle_seconds
        self._send_events = send_events
        self._send_reply = send_reply
        self._sending: asyncio.Task[None] | None = None
        self._deadline = Alarm(lambda: self.stop(self._when_overdue))
        self._when_overdue = RefusedError(Cause.IDLE, "no call was opened")
        self._interruption = asyncio.timeout(None)
        self._stopped_by: BaseException | None = None
        self._is_stopping = False

    async def run(self) -> None:
        self._deadline.set(min(_START_SECONDS, self._idle_seconds))
        try:
            await self._read_until_stopped()
        except ConnectionAbortedError as error:
            self._log_cut(str(error))
        finally:
            self._is_stopping = True
            self._deadline.cancel()
            self._end_call(is_cut=True)  # which does nothing after an orderly end
            if self._sending:
                self._sending.cancel()
                await asyncio.wait([self._sending])

    def stop(self, error: BaseException | None) -> None:
        """Make `run` raise this error, or return if there is none."""
        if not self._is_stopping:
            self._is_stopping, self._stopped_by = True, error
            self._interruption.reschedule(0)

    async def _read_until_stopped(self) -> None:
        try:
            async with self._interruption:
                # In a task of its own, a frame does not resume every coroutine above this one.
                await asyncio.create_task(self._read())
        except TimeoutError:
            if not self._interruption.expired():
                raise
            if self._stopped_by:
                raise self._stopped_by from None

    async def _read(self) -> None:
        await self._transport.accept()
        while (frame := await self._transport.receive()) is not None:
            if self.writer:  # until the call has started, frames do not put the deadline off
                self._deadline.set(self._idle_seconds)
            if await self._handle(self._parser.parse(frame)):
                return
        await self._handle(self._parser.finish())
        self._log_cut("the connection closed without the protocol's end")

    def _log_cut(self, cause: str) -> None:
        if self.writer and not self.writer.has_ended:
            logger.warning("A stream was cut off: %s", cause, extra=self.writer.key._asdict())

    async def _handle(self, messages: Iterable[Message]) -> bool:
        """Return whether the connection has nothing more to do."""
        for message in messages:
            match message:
                case Audio() if self.writer:
                    await self.writer.write(message)
                case Gap() if self.writer:
                    self.writer.skip(message)
                case End(is_cut):
                    self._end_call(is_cut)
                    if not self._sending:
                        return True
                case Start():
                    self._start_call(message)
                case Reply(text) if self._send_reply:
                    await self._send_reply(text)
                case Deadline(seconds, detail) if seconds < self._deadline.seconds_left:
                    self._set_deadline(seconds, MalformedError(detail))
        return False

    def _end_call(self, is_cut: bool) -> None:
        if self.writer:
            if is_cut:
                self.writer.abandon()
            self.writer.end()

    def _start_call(self, start: Start) -> None:
        self.writer = ChunkWriter(self._publisher, start)
        self._set_deadline(
            self._idle_seconds, RefusedError(Cause.IDLE, "nothing came for too long")
        )
        if self._send_events:
            self._sending = asyncio.create_task(self._send_events(self.writer))
            self._sending.add_done_callback(self._stop_after_sending)

    def _stop_after_sending(self, sending: asyncio.Task[None]) -> None:
        if not sending.cancelled():
            self.stop(sending.exception())

    def _set_deadline(self, seconds: float, when_overdue: RefusedError) -> None:
        self._deadline.set(seconds)
        self._when_overdue = when_overdue


class TcpTransport:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        encode_refusal: Callable[[RefusedError], bytes],
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._encode_refusal = encode_refusal
        self._has_received = False

    async def accept(self) -> None:
        enable_tcp_keepalive(self._writer.get_extra_info("socket"))

    async def receive(self) -> bytes | None:
        try:
            data = await self._reader.read(_TCP_READ_BYTES)
        except OSError:  # the probes timed out, or a NAT that has lost the call answered one
            if self._has_received:
                raise peer_vanished() from None
            return None  # a health check may connect, send nothing, and reset
        self._has_received = True
        return data or None

    async def close(self, refusal: RefusedError | None) -> None:
        if refusal:
            self._writer.write(self._encode_refusal(refusal))
        self._writer.close()


def _stopping() -> RefusedError:
    return RefusedError(Cause.STOPPING, "the gateway is stopping")

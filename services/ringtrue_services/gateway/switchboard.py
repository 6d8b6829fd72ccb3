"""What every socket has in common: its limits, its call's end, and being drained."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from ringtrue_services.gateway.feed import Feed
from ringtrue_services.gateway.meters import Meters
from ringtrue_services.gateway.refusal import Cause, RefusedError
from ringtrue_services.gateway.uplink import Uplink
from ringtrue_services.settings import GatewaySettings

logger = logging.getLogger(__name__)

MAX_FRAME_BYTES = 1 << 20
_OPENING_SECONDS = 10
_CUT_SECONDS = 2


class Connection:
    def __init__(self, board: "Switchboard", patience: asyncio.Timeout) -> None:
        self.feed: Feed | None = None
        self.is_cut = False
        self._board = board
        self._patience = patience

    def open_call(self, **fields: Any) -> Feed:
        self.feed = Feed(self._board.uplink, self._board.meters.overflows.inc, **fields)
        self.note_activity()
        return self.feed

    def note_activity(self) -> None:
        """Until a call is open, nothing that is sent buys more time."""
        if self.feed and not self.is_cut:
            self._wait(self._board.settings.socket_idle_seconds)

    def cut(self) -> None:
        self.is_cut = True
        self._wait(0)

    def _wait(self, seconds: float) -> None:
        if not self._patience.expired():
            self._patience.reschedule(asyncio.get_running_loop().time() + seconds)


class Switchboard:
    def __init__(self, settings: GatewaySettings, uplink: Uplink, meters: Meters) -> None:
        self.settings = settings
        self.uplink = uplink
        self.meters = meters
        self._connections: set[Connection] = set()
        self._is_draining = False
        self._emptied = asyncio.Event()

    @asynccontextmanager
    async def connection(self, protocol: str) -> AsyncIterator[Connection]:
        """However the block ends, its call ends."""
        self._check_room()
        self.meters.connections.labels(protocol).inc()
        patience = asyncio.timeout(min(_OPENING_SECONDS, self.settings.socket_idle_seconds))
        self._connections.add(connection := Connection(self, patience))
        try:
            with self.meters.open.labels(protocol).track_inprogress():
                async with patience:
                    yield connection
        except BaseException as error:
            if connection.feed:  # the call may well go on, and it is we who stop listening
                connection.feed.lapse()
            if not (isinstance(error, TimeoutError) and patience.expired()):
                raise
            if connection.is_cut:
                raise RefusedError(Cause.STOPPING, "the gateway is stopping") from None
            detail = "nothing came for too long" if connection.feed else "no call was opened"
            raise RefusedError(Cause.IDLE, detail) from None
        finally:
            if connection.feed:
                connection.feed.end()
            self._connections.remove(connection)
            if self._is_draining and not self._connections:
                self._emptied.set()

    def note_refusal(self, protocol: str, refusal: RefusedError, feed: Feed | None = None) -> None:
        cause = refusal.cause.label
        self.meters.refusals.labels(protocol, cause).inc()
        about = {"protocol": protocol, "cause": cause} | (feed.key._asdict() if feed else {})
        logger.warning("Refused: %s", refusal, extra=about)

    async def drain(self) -> None:
        """Let no one in, wait for the open calls to end, and then cut those that are left."""
        self._is_draining = True
        if self._connections:
            logger.warning("Waiting for %d connections to end", len(self._connections))
        await self._until_empty(self.settings.drain_seconds)
        for connection in self._connections:
            connection.cut()
        await self._until_empty(_CUT_SECONDS)

    async def _until_empty(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if self._connections:
                    await self._emptied.wait()

    def _check_room(self) -> None:
        if self._is_draining:
            raise RefusedError(Cause.STOPPING, "the gateway is stopping")
        if len(self._connections) >= (most := self.settings.max_connections):
            raise RefusedError(Cause.TOO_MANY, f"{most} connections are open already")
        if self.uplink.is_full:
            raise RefusedError(Cause.TOO_MANY, "Redis is away, and the buffer is full")

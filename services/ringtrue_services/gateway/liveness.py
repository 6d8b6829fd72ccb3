"""Notices a peer that has vanished without closing, which would pass for a silent caller."""

import asyncio
import socket

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from ringtrue_services.gateway.refusal import Cause, RefusedError

PROBE_SECONDS = 10
VANISHED = -1  # as the code of a disconnection, and one that no peer can send

_PROBES = 3
_HANG_UP_SECONDS = 1


def vanished() -> RefusedError:
    return RefusedError(Cause.IDLE, "the peer stopped answering")


class WatchedWebSocket(WebSocketsSansIOProtocol):
    """Uvicorn's own ping timeout looks like a hang-up, and cuts a peer that is still sending."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._heard_at = self.loop.time()
        self._watch()

    def data_received(self, data: bytes) -> None:
        self._heard_at = self.loop.time()
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watching.cancel()
        # A reset out of silence is how a NAT that has lost the call answers a ping.
        if exc and self.loop.time() - self._heard_at > _HANG_UP_SECONDS:
            self._report()
        super().connection_lost(exc)

    def _watch(self) -> None:
        if (due := self._heard_at + _PROBES * PROBE_SECONDS) > self.loop.time():
            self._watching = self.loop.call_at(due, self._watch)
        else:
            self._report()
            self.transport.abort()

    def _report(self) -> None:
        self.queue.put_nowait({"type": "websocket.disconnect", "code": VANISHED})


def probe_while_silent(connection: socket.socket) -> None:
    """Once the probes go unanswered, reading it raises TimeoutError."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    after = getattr(socket, "TCP_KEEPIDLE", None) or vars(socket)["TCP_KEEPALIVE"]  # on macOS
    connection.setsockopt(socket.IPPROTO_TCP, after, PROBE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, PROBE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, _PROBES - 1)

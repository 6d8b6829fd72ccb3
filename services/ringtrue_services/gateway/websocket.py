"""Serves WebSockets with aiohttp, whose compiled reader takes a frame at a fraction of ASGI's cost.

Uvicorn keeps the port, and hands over each connection that asks for an upgrade.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import WebSocketError, WSCloseCode, WSMessage, WSMsgType, web
from aiohttp.http import HttpProcessingError
from fastapi.requests import HTTPConnection

from ringtrue_services.gateway import keepalive
from ringtrue_services.gateway.alarm import Alarm
from ringtrue_services.gateway.refusal import Cause, MalformedError, RefusedError
from ringtrue_services.local.bounded_http import BoundedHttp

logger = logging.getLogger(__name__)
# The error for a malformed request quotes it, with any token that it holds.
logger.addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
)

MAX_FRAME_BYTES = 1 << 20

_MAX_HEAD_BYTES = 16 << 10
_SUBPROTOCOLS = ("audio.jambonz.org", "audio.drachtio.org")  # these clients insist on an answer
_MAX_CLOSE_REASON_BYTES = 123
_CLOSE_SECONDS = 10
_SHUTDOWN_SECONDS = 0.25  # the calls have been drained by then
_NO_CODE = 0
_DATA = (WSMsgType.TEXT, WSMsgType.BINARY)
# They mean nothing to a handshake, and aiohttp would refuse one that repeats them.
_IGNORED_HEADERS = (b"user-agent", b"content-", b"transfer-encoding")


class UpgradingHttp(BoundedHttp):
    """Hands over only a GET of a path. On some other targets aiohttp fails, and never closes."""

    def _should_upgrade(self) -> bool:
        is_get_of_path = self.scope["method"] == "GET" and self.scope["raw_path"].startswith(b"/")
        return is_get_of_path and super()._should_upgrade()

    def handle_websocket_upgrade(self, event: Any) -> None:
        self.headers = [each for each in self.headers if not each[0].startswith(_IGNORED_HEADERS)]
        super().handle_websocket_upgrade(event)


class WebSocketTransport:
    """Drops a peer that has sent no frame, not even a pong, for three pings in a row.

    The heartbeat of aiohttp would cost more at each frame, and send no pings while audio comes.
    """

    def __init__(self, request: web.BaseRequest) -> None:
        headers = [(name.lower(), value) for name, value in request.raw_headers]
        query = request.raw_path.partition("?")[2].encode()
        self.handshake = HTTPConnection(
            {"type": "websocket", "headers": headers, "query_string": query}
        )
        self._request = request
        self._connection = request.transport
        self._socket = web.WebSocketResponse(
            protocols=_SUBPROTOCOLS,
            max_msg_size=MAX_FRAME_BYTES + 1,  # the least that is refused
            compress=False,  # it is costly for each socket, and audio gains little
            autoping=False,  # which would hide the peer's pongs
        )
        self._denial = web.Response(status=400, text="The WebSocket handshake is malformed.")
        self._silence = Alarm(self._drop)
        self._pinging: asyncio.Task[None] | None = None
        self._has_vanished = False

    @property
    def is_accepted(self) -> bool:
        return self._socket.prepared

    async def serve(self, route: "Route") -> web.StreamResponse:
        try:
            if self._is_well_formed():
                await route(self)
        finally:
            self._silence.set(_CLOSE_SECONDS)  # or a peer that reads no more would keep it open
            if self._pinging:
                self._pinging.cancel()
        return self._socket if self.is_accepted else self._denial

    async def accept(self) -> None:
        try:
            await self._socket.prepare(self._request)
        except ConnectionError:
            raise ConnectionAbortedError("the peer left during the handshake") from None
        self._silence.set(keepalive.PROBES * keepalive.PROBE_SECONDS)
        self._pinging = asyncio.create_task(self._ping())

    async def receive(self) -> str | bytes | None:
        while True:
            message = await self._socket.receive()
            self._silence.set(keepalive.PROBES * keepalive.PROBE_SECONDS)
            if message.type in _DATA:
                frame: str | bytes = message.data
                return frame
            if message.type is WSMsgType.PING:
                with suppress(ConnectionError):
                    await self._socket.pong(message.data)
            elif message.type is not WSMsgType.PONG:
                self._check_hang_up(message)
                return None

    async def send(self, text: str) -> bool:
        """Send a text frame, and return whether the socket was still open."""
        with suppress(ConnectionError):
            await self._socket.send_str(text)
            return True
        return False

    async def close(self, refusal: RefusedError | None) -> None:
        if self.is_accepted:
            await self._close_socket(refusal)
        elif refusal:
            self._denial = web.json_response(refusal.body(), status=refusal.cause.http)

    async def _close_socket(self, refusal: RefusedError | None) -> None:
        code, reason = int(WSCloseCode.OK), ""
        if refusal:
            code = refusal.cause.websocket
            reason = refusal.reason()[:_MAX_CLOSE_REASON_BYTES].decode(errors="ignore")
        self._silence.set(_CLOSE_SECONDS)
        await self._socket.close(code=code, message=reason.encode())

    def _is_well_formed(self) -> bool:
        with suppress(ValueError):  # raised for a key that is not ASCII
            return self._socket.can_prepare(self._request).ok
        return False

    def _check_hang_up(self, last: WSMessage) -> None:
        """Raise unless the peer has closed the socket normally."""
        if self._has_vanished:
            raise keepalive.peer_vanished()
        if isinstance(last.data, WebSocketError):  # aiohttp has closed the socket with its code
            if last.data.code == WSCloseCode.MESSAGE_TOO_BIG:
                raise RefusedError(Cause.TOO_LARGE, f"a frame may hold {MAX_FRAME_BYTES} bytes")
            raise MalformedError("a frame broke the WebSocket protocol")
        code = last.data if last.type is WSMsgType.CLOSE else WSCloseCode.ABNORMAL_CLOSURE.value
        if code not in (WSCloseCode.OK, _NO_CODE):
            raise ConnectionAbortedError(f"the socket closed with the code {code}")

    async def _ping(self) -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(keepalive.PROBE_SECONDS)
                await self._socket.ping()

    def _drop(self) -> None:
        self._has_vanished = True
        if self._connection:
            self._connection.abort()


Route = Callable[[WebSocketTransport], Awaitable[None]]


class WebSocketServer:
    def __init__(self, routes: Mapping[str, Route]) -> None:
        self._routes = routes

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        self._server = web.Server(
            self._serve,
            logger=logger,
            access_log=None,
            max_line_size=_MAX_HEAD_BYTES,
            max_field_size=_MAX_HEAD_BYTES,
        )
        try:
            yield
        finally:
            await self._server.shutdown(_SHUTDOWN_SECONDS)

    def protocol(self, **_uvicorns: object) -> asyncio.Protocol:
        """Take a connection over. Give this to uvicorn as its `ws`."""
        return self._server()

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        route = self._routes.get(request.path)
        response = (
            await WebSocketTransport(request).serve(route) if route else web.Response(status=403)
        )
        response.force_close()  # only uvicorn limits how long a further request may take
        return response

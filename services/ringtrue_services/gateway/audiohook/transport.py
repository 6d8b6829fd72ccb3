"""Serves an AudioHook socket, which only the client may close."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ringtrue_services.gateway.connections import Connections
from ringtrue_services.gateway.protocols.audiohook import AudioHookParser
from ringtrue_services.gateway.refusal import RefusedError
from ringtrue_services.gateway.websocket import WebSocketTransport

_CLOSE_SECONDS = 2


async def serve_audiohook(
    socket: WebSocketTransport, connections: Connections, authorize: Callable[[], None]
) -> None:
    headers = socket.handshake.headers
    session = headers.get("audiohook-session-id", "")
    parser = AudioHookParser(session, headers.get("audiohook-organization-id", ""))
    await connections.serve(_Transport(socket, parser), parser, authorize, send_reply=socket.send)


class _Transport:
    def __init__(self, socket: WebSocketTransport, parser: AudioHookParser) -> None:
        self._socket = socket
        self._parser = parser

    async def accept(self) -> None:
        await self._socket.accept()

    async def receive(self) -> str | bytes | None:
        return await self._socket.receive()

    async def close(self, refusal: RefusedError | None) -> None:
        """Give the client a moment to close the session and the socket, and then close it."""
        if self._socket.is_accepted and (refusal or self._parser.is_closed):
            with suppress(TimeoutError, RefusedError, ConnectionAbortedError):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await self._let_client_close(refusal)
        await self._socket.close(refusal)

    async def _let_client_close(self, refusal: RefusedError | None) -> None:
        if refusal and not self._parser.is_closed:
            await self._socket.send(self._parser.disconnect(refusal).text)
        while (frame := await self.receive()) is not None:
            if not self._parser.is_closed and (reply := self._parser.answer_close(frame)):
                await self._socket.send(reply.text)

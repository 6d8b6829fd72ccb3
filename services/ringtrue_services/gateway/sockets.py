"""A WebSocket from its handshake to its close, whichever protocol it then speaks."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse

from ringtrue_services.gateway.liveness import VANISHED, vanished
from ringtrue_services.gateway.refusal import Cause, RefusedError
from ringtrue_services.gateway.switchboard import MAX_FRAME_BYTES, Connection, Switchboard

Speak = Callable[[WebSocket, Connection], Awaitable[None]]

_SUBPROTOCOLS = ("audio.jambonz.org", "audio.drachtio.org")  # these clients insist on an answer
_REASON_BYTES = 123
_BROKEN_PROTOCOL, _NOT_TEXT = 1002, 1007
# Starlette raises the second for a socket that it knows to be closed.
GONE = (WebSocketDisconnect, RuntimeError, OSError)


async def serve_socket(
    socket: WebSocket,
    board: Switchboard,
    protocol: str,
    check: Callable[[WebSocket], None],
    speak: Speak,
) -> None:
    connection = None
    try:
        check(socket)
        async with board.connection(protocol) as connection:
            offered = socket.scope.get("subprotocols", ())
            await socket.accept(next((each for each in offered if each in _SUBPROTOCOLS), None))
            await speak(socket, connection)
    except RefusedError as refusal:
        board.note_refusal(protocol, refusal, connection.feed if connection else None)
        with suppress(*GONE):
            await (_close_for if connection else _deny)(socket, refusal)
    else:
        with suppress(*GONE):
            await socket.close()


async def frames(socket: WebSocket, connection: Connection) -> AsyncIterator[str | bytes]:
    """Until the peer has gone, with or without a goodbye."""
    while (message := await socket.receive())["type"] == "websocket.receive":
        connection.note_activity()
        yield message["bytes"] if message.get("text") is None else message["text"]
    if message.get("code") == VANISHED:
        raise vanished()
    # The web server has closed these itself, and said why.
    if message.get("code") == Cause.TOO_LARGE.websocket:
        raise RefusedError(Cause.TOO_LARGE, f"a frame may hold {MAX_FRAME_BYTES} bytes")
    if message.get("code") in (_BROKEN_PROTOCOL, _NOT_TEXT):
        raise RefusedError(Cause.MALFORMED, "a frame broke the WebSocket protocol")


async def _deny(socket: WebSocket, refusal: RefusedError) -> None:
    await socket.send_denial_response(JSONResponse(refusal.body(), refusal.cause.http))


async def _close_for(socket: WebSocket, refusal: RefusedError) -> None:
    reason = refusal.reason()[:_REASON_BYTES].decode(errors="ignore")
    await socket.close(refusal.cause.websocket, reason)

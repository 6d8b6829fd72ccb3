"""The plain WebSocket: a JSON opening, binary audio, and the call's events coming back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal

from fastapi import WebSocket
from pydantic import BaseModel, TypeAdapter

from ringtrue_services.gateway.feed import Feed
from ringtrue_services.gateway.follower import Follower
from ringtrue_services.gateway.opening import OPENING, CallersSide, Opening
from ringtrue_services.gateway.refusal import Cause, RefusedError, parse
from ringtrue_services.gateway.sockets import frames
from ringtrue_services.gateway.switchboard import Connection
from ringtrue_services.gateway.teller import Review, Teller


class _Signal(BaseModel):
    event: Literal["end", "dtmf"]


_SIGNAL = TypeAdapter(_Signal)
# FreeSWITCH's mod_audio_stream can send a few frames before its opening.
_EARLY_BYTES, _EARLY_SECONDS = 64 << 10, 1


async def speak_stream(
    follower: Follower, review: Review, socket: WebSocket, connection: Connection
) -> None:
    incoming = frames(socket, connection)
    opening, early = await _read_opening(incoming)
    if opening is None:
        return
    feed = connection.open_call(
        **opening.model_dump(include={"call_id", "calibration", "meta", "progress"})
    )
    teller = Teller(socket, feed, review)
    with follower.following(opening.call_id) as events:
        hearing = asyncio.create_task(_hear(early, incoming, opening, feed))
        telling = asyncio.create_task(teller.relay(events))
        try:
            await asyncio.wait([hearing, telling], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hearing.cancel()
            telling.cancel()
            await teller.part()
    for task in (hearing, telling):
        if task.done() and not task.cancelled():
            task.result()


async def _read_opening(incoming: AsyncIterator[str | bytes]) -> tuple[Opening | None, bytes]:
    """None if the peer goes first; and the audio that came before it."""
    frame, early = await anext(incoming, None), bytearray()
    with suppress(TimeoutError):
        async with asyncio.timeout(_EARLY_SECONDS):
            while isinstance(frame, bytes) and len(early) + len(frame) <= _EARLY_BYTES:
                early += frame
                frame = await anext(incoming, None)
    return None if frame is None else parse(OPENING, frame), bytes(early)


async def _hear(
    early: bytes, incoming: AsyncIterator[str | bytes], opening: Opening, feed: Feed
) -> None:
    """Until the peer has gone."""
    side = CallersSide(opening)
    await feed.add(side.take(early), opening.format)
    async for frame in incoming:
        if isinstance(frame, bytes):
            await feed.add(side.take(frame), opening.format)
        elif parse(_SIGNAL, frame).event == "end":
            feed.end()
            break
    async for _ in incoming:
        raise RefusedError(Cause.MALFORMED, "nothing may follow the end")

"""The plain WebSocket: a JSON opening, binary audio, and the call's events coming back."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal

from fastapi import WebSocket
from pydantic import BaseModel, TypeAdapter

from ringtrue.wire.event import Event
from ringtrue_services.gateway.feed import Feed
from ringtrue_services.gateway.follower import Follower
from ringtrue_services.gateway.opening import OPENING, CallersSide, Opening
from ringtrue_services.gateway.refusal import Cause, RefusedError, parse
from ringtrue_services.gateway.sockets import GONE, frames
from ringtrue_services.gateway.switchboard import Connection


class _Signal(BaseModel):
    event: Literal["end", "dtmf"]


_SIGNAL = TypeAdapter(_Signal)


async def speak_stream(follower: Follower, socket: WebSocket, connection: Connection) -> None:
    incoming = frames(socket, connection)
    if (first := await anext(incoming, None)) is None:
        return
    opening = parse(OPENING, first)
    feed = connection.open_call(
        **opening.model_dump(include={"call_id", "calibration", "meta", "progress"})
    )
    with follower.following(opening.call_id) as events:
        hearing = asyncio.create_task(_hear(incoming, opening, feed))
        telling = asyncio.create_task(_tell(socket, events, feed))
        try:
            await asyncio.wait([hearing, telling], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hearing.cancel()
            telling.cancel()
    for task in (hearing, telling):
        if task.done():
            task.result()


async def _hear(incoming: AsyncIterator[str | bytes], opening: Opening, feed: Feed) -> None:
    """Until the peer has gone."""
    side = CallersSide(opening)
    async for frame in incoming:
        if isinstance(frame, bytes):
            await feed.add(side.take(frame), opening.format)
        elif parse(_SIGNAL, frame).event == "end":
            feed.end()
            break
    async for _ in incoming:
        raise RefusedError(Cause.MALFORMED, "nothing may follow the end")


async def _tell(socket: WebSocket, events: "asyncio.Queue[Event]", feed: Feed) -> None:
    """Until the call has closed. If the peer has gone, what it sent must still be heard."""
    while True:
        if (event := await events.get()).key == feed.key:
            with suppress(*GONE):
                await socket.send_text(event.model_dump_json())
                if event.event == "closed":
                    return
